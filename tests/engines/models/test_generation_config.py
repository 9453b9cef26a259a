import pytest

from engines import Sampling
from engines.models.generation_config import recommended_sampling

UNFILTERED = {"top_p": 1, "min_p": 0, "typical_p": 1}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"eos_token_id": 2, "max_new_tokens": 20, "repetition_penalty": 1.0}, None),
        ({"do_sample": False, "temperature": 0.7}, Sampling(temperature=0)),
        ({"do_sample": True}, Sampling(temperature=1, top_k=50, **UNFILTERED)),
        ({"temperature": 0.6, "top_k": -1, "top_p": None}, Sampling(temperature=0.6, top_k=0, **UNFILTERED)),
        ({"repetition_penalty": 1.1}, Sampling(repeat_penalty=1.1)),
    ],
)
def test_keys_mean_what_they_mean_to_transformers(config, expected):
    assert recommended_sampling(config) == expected


def test_a_bad_value_is_reported_and_does_not_stop_the_model(caplog):
    assert recommended_sampling({"temperature": "warm"}) is None
    assert "temperature must be a number" in caplog.text
