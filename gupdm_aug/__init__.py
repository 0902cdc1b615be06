"""Underwater image formation and GUPDM's re-degradation generators."""

from gupdm_aug.equation import scatter
from gupdm_aug.water import WATER_TYPES, attenuation

__all__ = ["WATER_TYPES", "attenuation", "scatter"]
