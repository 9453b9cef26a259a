"""What one more token adds to a step. It depends on the model, the kernels and the machine, so it is measured."""

from collections import deque
from statistics import fmean, linear_regression

USUAL_TOKEN_COST = 0.2
# A busy machine's times say anything. Within these, a sure draft is always tried, and a hopeless one never.
LEAST_TOKEN_COST = 0.02
MOST_TOKEN_COST = 0.5
STEPS = 48
MIN_SPREAD = 8  # of the steps' sizes, as a sum of squares; with less, the slope is noise
FORGETTING = 0.02


class StepCost:
    """A line through the times of recent steps in which every sequence was answering."""

    def __init__(self) -> None:
        self._token_cost = USUAL_TOKEN_COST  # as a share of a one-token step
        self._steps: deque[tuple[int, float]] = deque(maxlen=STEPS)  # tokens beyond the first, and seconds

    def record(self, tokens: int, seconds: float) -> None:
        self._steps.append((tokens - 1, seconds))
        extras, times = zip(*self._steps, strict=True)
        mean = fmean(extras)
        if sum((extra - mean) ** 2 for extra in extras) < MIN_SPREAD:
            self._token_cost += FORGETTING * (USUAL_TOKEN_COST - self._token_cost)
            return
        slope, one_token = linear_regression(extras, times)
        measured = slope / one_token if one_token > 0 else MOST_TOKEN_COST
        self._token_cost = min(max(measured, LEAST_TOKEN_COST), MOST_TOKEN_COST)

    def of_drafted_token(self, streams: int) -> float:
        """As a share of a step without drafts. It delays every stream in the step, but can only speed up its own."""
        return self._token_cost * streams / self._relative(streams)

    def plain_seconds(self, streams: int) -> float:
        """Of a step without drafts, or 0 before the first."""
        if not self._steps:
            return 0.0
        return fmean(seconds / self._relative(1 + extra) for extra, seconds in self._steps) * self._relative(streams)

    def _relative(self, tokens: int) -> float:
        return 1 + self._token_cost * (tokens - 1)
