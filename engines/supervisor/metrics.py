"""Running totals of one model's work."""

import math
from collections import Counter

from engines.types.events import Finished

FIRST_TOKEN_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, math.inf)  # seconds


class ModelMetrics:
    """Counters that only rise, as Prometheus wants them."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()  # done, failed or cancelled
        self.tokens: Counter[str] = Counter()
        self.first_tokens = dict.fromkeys(FIRST_TOKEN_BOUNDS, 0)  # answers that began within each bound
        self.first_token_seconds = 0.0

    def count(self, event: object) -> None:
        if isinstance(event, Finished):
            self.tokens.update(
                prompt=event.prompt_tokens, cached=event.cached_tokens, completion=event.completion_tokens
            )
            self.first_token_seconds += event.first_token_seconds
            for bound in FIRST_TOKEN_BOUNDS:
                if event.first_token_seconds <= bound:
                    self.first_tokens[bound] += 1
