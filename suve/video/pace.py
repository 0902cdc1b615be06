"""Telling a live source from a file that is sent as fast as it can be."""

from dataclasses import dataclass

# Seconds of video over which the pace is judged. The longer ones are for sources that send bursts.
SPANS = (0.5, 2, 8, 32)
# The share of a span by which a live source may gain on the clock.
JITTER = 0.25


@dataclass
class _Run:
    """The frames since the source last gained on the clock by more than jitter explains."""

    start: float = 0
    least_lead: float = 0


class Pace:
    """A source is live while its frames come no faster than they play.

    Only the latest frames count: a live source may begin with a backlog, and a file may stall.
    """

    def __init__(self) -> None:
        self._runs = {span: _Run() for span in SPANS}
        self.played = self._waited = 0.0
        # The seconds of video that may wait before they count as lag. For a file, any number may.
        self.slack = float("inf")

    def note(self, duration: float, wait: float) -> None:
        """Count a frame that is due `duration` after the one before, and came after `wait`."""
        self.played += duration
        self._waited += wait
        lead, slack = self.played - self._waited, float("inf")
        for span, run in self._runs.items():
            run.least_lead = min(run.least_lead, lead)
            if lead - run.least_lead > JITTER * span:
                run.start, run.least_lead = self.played, lead
            if self.played - run.start >= span:
                slack = min(slack, JITTER * span)
        self.slack = slack
