import itertools
from datetime import UTC, datetime

import pytest

from demos.feedback.records import Vote


@pytest.fixture
def vote():
    """Makes votes, each later than the last, and by default on another question."""
    clock = itertools.count()

    def vote(choice="a", models=("tuned", "base"), texts=("Yes", "No"), **fields):
        second = next(clock)
        answers = [{"model": name, "label": name, "content": text} for name, text in zip(models, texts, strict=False)]
        usual = {"id": str(second), "voter": "one", "messages": [{"role": "user", "content": f"Is it {second}?"}]}
        return Vote(choice=choice, answers=answers, time=datetime.fromtimestamp(second, UTC), **usual | fields)

    return vote
