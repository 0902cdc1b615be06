"""The mean level."""

from suve.metrics.scoring import Metric

PART = Metric(label="Level", variant="over RGB", measure=lambda frame: frame.mean(), revision=3)
