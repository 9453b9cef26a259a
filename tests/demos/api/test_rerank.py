import httpx
import pytest

QUERY = {"query": "Where is the cat?"}
TEXTS = ["Prices rose in May.", "The cat is under the bed.", "A cat has four legs."]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/rerank", {"model": "reranker", "documents": TEXTS}),
        ("/v2/rerank", {"model": "rerank-v3.5", "documents": TEXTS}),
        ("/rerank", {"documents": [{"text": text} for text in TEXTS]}),
    ],
)
def test_the_best_texts_come_first(granite, path, fields):
    reply = httpx.post(granite.url + path, json=QUERY | fields | {"top_n": 2}, timeout=120).json()
    best, second = reply["results"]
    assert (best["index"], best["document"], second["index"]) == (1, {"text": TEXTS[1]}, 2)
    assert best["relevance_score"] > second["relevance_score"]
    assert reply["usage"]["total_tokens"] > 30


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"documents": [{"image": "a"}]}, 400, "must be a text"),
        ({"documents": TEXTS, "rank_fields": ["title"]}, 400, "rank_fields"),
        ({"documents": TEXTS * 100}, 413, "embedding_inputs"),
    ],
)
def test_what_cannot_be_ranked_is_refused(granite, fields, status, cause):
    response = httpx.post(f"{granite.url}/v1/rerank", json=QUERY | fields)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
