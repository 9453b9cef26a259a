"""lm-evaluation-harness gives the same results through the server as through its own transformers back end."""

import numpy as np
import pytest

from benchmarks.harness import peer
from benchmarks.scoring import checkpoint_folder, tasks
from tests.support import CHAT
from tests.support.server import serving

pytestmark = pytest.mark.reference

WRITING = {
    "task": {
        "output_type": "generate_until",
        "doc_to_text": "The capital of {{country}} is",
        "doc_to_target": " {{city}}",
        "generation_kwargs": {"until": [".", ",", "\n"], "do_sample": False, "max_gen_toks": 2},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    },
    "documents": [{"country": "France", "city": "Paris"}, {"country": "Japan", "city": "Tokyo"}],
}


@pytest.fixture(scope="module")
def both():
    """A task's outcome through the server at F16, and through transformers in float32."""
    backend = {"folder": checkpoint_folder(CHAT), "dtype": "float32"}
    with serving(chat=f"{CHAT}:F16") as server, peer("lm_eval_runs.py", 1) as harness:
        yield lambda task: (harness(task | {"url": server.url}), harness(task | backend))


@pytest.mark.parametrize("name", tasks(1))
def test_scores(both, name):
    ours, theirs = both(tasks(6)[name])
    print(name, ours["scores"], theirs["scores"], np.abs(np.subtract(ours["responses"], theirs["responses"])).max())
    assert ours["scores"] == pytest.approx(theirs["scores"], rel=1e-3)
    np.testing.assert_allclose(ours["responses"], theirs["responses"], rtol=1e-3, atol=0.05)


def test_written_answers(both):
    ours, theirs = both(WRITING)
    assert ours["responses"] == theirs["responses"]
    assert all(ours["responses"])
