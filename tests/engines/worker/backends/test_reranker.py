from contextlib import closing

import pytest

from benchmarks.harness import peer
from benchmarks.reranking import exported
from engines import BadInput, Quartet, Relevance, Settings, Unavailable
from engines.types.catalogue import DEFAULT_EMBEDDING, DEFAULT_RERANKER
from engines.worker.backends.embedding.reranker import uses_sigmoid

QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
    "Berlin is well known for its museums.",
    "Café déjà vu: 東京 has 14 million people!\nA second line.",
    "Many people live here. " * 150,
]
# sentence-transformers' scores. `make test-reference` checks that they still are.
RECORDED = [8.607, -4.320, -6.186, -2.625]


def ranked(quartet, texts=TEXTS, query=QUERY):
    return [event for event in quartet.chat.rerank(query, texts) if isinstance(event, Relevance)]


def test_scores_match_sentence_transformers_and_a_cut_is_reported(quartet):
    found = ranked(quartet)
    assert [each.score for each in found] == pytest.approx(RECORDED, abs=0.1)
    assert [each.truncated for each in found] == [False, False, False, True]
    assert found[-1].tokens == 512


@pytest.mark.parametrize(("query", "texts", "cause"), [(" ", TEXTS, "empty"), (QUERY, "Berlin", "list of texts")])
def test_bad_input_is_refused(quartet, query, texts, cause):
    with pytest.raises(BadInput, match=cause):
        ranked(quartet, texts, query)


def test_an_encoder_with_no_classifier_is_refused():
    with (
        closing(Quartet(Settings(reranker=DEFAULT_EMBEDDING))) as quartet,
        pytest.raises(Unavailable, match="not a re"),
    ):
        ranked(quartet)


def test_scores_are_probabilities_unless_the_model_says_otherwise():
    assert uses_sigmoid({}, {})
    assert not uses_sigmoid({"sentence_transformers": {"activation_fn": "torch.nn.modules.linear.Identity"}}, {})


@pytest.mark.reference
def test_each_format_against_sentence_transformers(tmp_path):
    with peer("reranker.py") as ask:
        theirs = ask({"model": DEFAULT_RERANKER, "query": QUERY, "texts": TEXTS})
    assert theirs == pytest.approx(RECORDED, abs=0.001)
    for name, most in ((DEFAULT_RERANKER, 0.1), (f"{DEFAULT_RERANKER}:F16", 0.02), (str(exported(tmp_path)), 0.001)):
        with closing(Quartet(Settings(reranker=name))) as quartet:
            assert [each.score for each in ranked(quartet)] == pytest.approx(theirs, abs=most)
