"""Streaming inference: frames in, enhanced frames out, in memory that does not grow."""

from suve.enhance.enhancer import STRATEGIES, Enhancer, load_enhancer

__all__ = ["STRATEGIES", "Enhancer", "load_enhancer"]
