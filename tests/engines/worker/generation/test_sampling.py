import numpy as np
import pytest

from engines import BadInput, Sampling
from engines.worker.generation.drafting import NgramDrafter
from engines.worker.generation.output.numpy_sampler import NumpySampler

LOGITS = np.log(np.array([0.05, 0.5, 0.3, 0.15], np.float32))


def draws(count=3000, offset=0, **options):
    sampler = NumpySampler(Sampling(**{"seed": 1, "temperature": 1} | options), [])
    return [sampler.sample(LOGITS + offset) for _ in range(count)]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [5, 50, 30, 15]),
        ({"offset": 1e4}, [5, 50, 30, 15]),
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1e-20}, [0, 1, 0, 0]),
        ({"temperature": 0.5}, [25, 2500, 900, 225]),
        ({"top_k": 2}, [0, 50, 30, 0]),
        ({"top_p": 0.9}, [0, 50, 30, 15]),
        ({"min_p": 0.5}, [0, 50, 30, 0]),
    ],
)
def test_numpy_draws_follow_the_distribution(options, weights):
    counts = np.bincount(draws(**options), minlength=4)
    assert counts / counts.sum() == pytest.approx(np.divide(weights, sum(weights)), abs=0.03)


def test_a_seed_fixes_the_draws():
    assert draws(50) == draws(50) != draws(50, seed=2)


def test_penalties_move_on_from_a_used_token():
    assert draws(3, temperature=0, presence_penalty=2) == [1, 2, 3]


@pytest.mark.parametrize("options", [{"temperature": float("nan")}, {"top_k": 1.5}, {"max_tokens": 0}, {"top_p": "1"}])
def test_bad_values_are_refused_by_name(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        Sampling(**options)


def test_speculation_starts_with_copying_and_stops_when_it_misses():
    keys = list(range(100))
    drafter = NgramDrafter()

    def draft_after(tokens):
        for token in tokens:
            keys.append(token)
            drafter.observe(keys)
        return drafter.draft(keys, 0.3, 100)

    assert draft_after(range(30))[:3] == (30, 31, 32)
    assert draft_after(token for start in range(40, 90, 4) for token in (start, start + 1)) == ()
