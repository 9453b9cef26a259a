import base64
import io

import httpx2
import numpy as np
import pytest

FRANCE = "The capital of France:"


@pytest.fixture
def post(server):
    return lambda path, **body: httpx2.post(f"{server.url}/v1/{path}", json=body, timeout=120).json()


def array(answer):
    return np.load(io.BytesIO(base64.b64decode(answer["data"])))


def test_hidden_states_of_text_and_rows(post):
    rows = post("input_embeddings", input=" France")
    parts = [{"type": "text", "text": "Visit"}, {"type": "prompt_embeds", "data": rows["data"]}]
    answer = post("hidden_states", model="chat", input=parts, layers=[0, 30])
    assert (answer["texts"], answer["tokens"][1], array(answer).shape) == (["Visit", ""], None, (2, 2, 576))
    np.testing.assert_array_equal(array(answer)[0, 1:], array(rows))


def test_a_vector_is_made_and_steers_both_kinds_of_completion(post):
    vector = post("steering_vectors", positive=["the cat", "a kitten"], negative=["the thing", "a way"], layer=20)
    assert (vector["layer"], array(vector).shape) == (20, (576,))
    options = {"steering": [vector | {"scale": 3}], "temperature": 0, "max_tokens": 8}
    chat = post("chat/completions", messages=[{"role": "user", "content": "What is the capital of France?"}], **options)
    assert "kitten" in chat["choices"][0]["message"]["content"].lower()
    assert "kitten" in post("completions", prompt="I saw a", **options)["choices"][0]["text"].lower()


def test_the_lens_attention_and_patching(post):
    lens = post("lens", input=[{"role": "user", "content": "What is the capital of France?"}], pin=["The"])
    assert lens["vocabulary"][str(lens["predicted"][-1][-1][0])] == "The"
    assert lens["pinned_probabilities"][-1][-1] == lens["probabilities"][-1][-1][:1]
    assert array(post("attention", input=FRANCE, position=2)).shape == (30, 9, 5)
    patching = post("patching", source=FRANCE, target="The capital of Japan:")
    assert (patching["source_answer"], array(patching).shape) == (" Paris", (31, 5))


def test_heads_are_patched_for_chosen_answers_and_ablation_reaches_every_route(post):
    prompts = {"source": "France:", "target": "Japan:", "answers": [" Paris", " Tokyo"]}
    heads = post("patching", by="head", **prompts)
    assert array(heads).shape == (30, 9)
    assert heads["source_difference"] > heads["target_difference"]
    for route, body in {
        "completions": {"prompt": FRANCE, "temperature": 0, "max_tokens": 2},
        "chat/completions": {"messages": [{"role": "user", "content": FRANCE}], "temperature": 0, "max_tokens": 2},
    }.items():
        assert post(route, **body)["choices"] != post(route, ablate=["mlp.0", "mlp.29"], **body)["choices"]
    assert "no 30.0" in post("attention", input=FRANCE, ablate=["30.0"])["error"]["message"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"steering": [{"layer": 3}]}, "needs data"),
        ({"steering": [{"data": "AAAA", "layer": 3}]}, "file"),
        ({"lora": [{"name": "own", "scale": "much"}]}, "scale"),
    ],
)
def test_bad_adaptations_are_refused(post, fields, cause):
    assert cause in post("completions", prompt="Hi", **fields)["error"]["message"]
