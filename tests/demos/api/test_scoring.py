"""What an evaluation harness asks for: the tokenizer, and lists of prompts. test_lm_eval.py runs a real one."""

import httpx2
import pytest
from huggingface_hub import hf_hub_download

from engines.worker.backends.embedding.loading import open_tokenizer
from tests.demos.api.shared import events_of, post
from tests.support import CHAT

SCORING = {"echo": True, "logprobs": 1, "max_tokens": 1}
CONTEXT = "Paris is the capital of France, and Rome is the capital of Italy. The capital of Japan is"
PROMPTS = [f"{CONTEXT} Tokyo", "One, two, three,", f"{CONTEXT} a large green hat", f"{CONTEXT} Tokyo", "A"]


def ask(server, path, **body):
    return httpx2.post(server.url + path, json=body, timeout=500)


def test_a_text_far_longer_than_the_context_has_its_tokenizers_ids_and_comes_back(server):
    text = "It's  naïve,\n\n 1,024 語 <|im_end|> and so on. " * 1500
    expected = open_tokenizer(hf_hub_download(CHAT, "tokenizer.json")).encode(text).ids
    found = ask(server, "/tokenize", prompt=text, add_special_tokens=False).json()
    assert found["tokens"] == list(expected)
    assert found["count"] > 2 * found["max_model_len"]
    back = ask(server, "/detokenize", tokens=found["tokens"]).json()
    assert back["content"] == back["prompt"] == text


def test_pieces_and_control_tokens(server):
    end = httpx2.get(f"{server.url}/tokenizer_info", timeout=500).json()["eos_token"]
    whole, *parts = ask(server, "/tokenize", content=f"{end}鬱", with_pieces=True).json()["tokens"]
    assert (whole["piece"], bytes(byte for part in parts for byte in part["piece"])) == ("<|im_end|>", "鬱".encode())
    assert ask(server, "/tokenize", content=end, parse_special=False).json()["count"] > 1
    assert ask(server, "/tokenize", content="").json()["tokens"] == []


def test_each_prompt_of_a_list_is_scored_as_it_is_alone(server):
    together = post(server, "completions", prompt=PROMPTS, cache_salt="together", **SCORING).json()
    assert [choice["index"] for choice in together["choices"]] == list(range(len(PROMPTS)))
    for number, (prompt, choice) in enumerate(zip(PROMPTS, together["choices"], strict=True)):
        [alone] = post(server, "completions", prompt=prompt, cache_salt=f"alone {number}", **SCORING).json()["choices"]
        ours, expected = (each["logprobs"] for each in (choice, alone))
        assert "".join(ours["tokens"][:-1]) == prompt
        assert ours["token_logprobs"][1:] == pytest.approx(expected["token_logprobs"][1:], abs=0.5)  # batches differ


def test_a_streamed_list_numbers_its_answers_and_sums_its_usage(server):
    request = {"prompt": [[35], [34, 35]], "n": 2, "max_tokens": 1, "stream_options": {"include_usage": True}}
    *chunks, last = (chunk for _, chunk in events_of(post(server, "completions", **request, stream=True)))
    ended = [choice["index"] for chunk in chunks for choice in chunk["choices"] if choice["finish_reason"]]
    assert sorted(ended) == [0, 1, 2, 3]
    assert (last["usage"]["prompt_tokens"], last["usage"]["completion_tokens"]) == (3, 4)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/completions", {"prompt": ["a", [10**6]], "max_tokens": 1}, "Prompt 2: There is no token"),
        ("/v1/completions", {"prompt": ["a"] * 129, "n": 2}, "limit (completions)"),
        ("/v1/completions", {"prompt": ["a" * 300_000] * 2}, "limit (text_chars)"),
        ("/v1/completions", {"prompt": [[5] * 500] * 200, "echo": True, "logprobs": 20}, "limit (json_values)"),
        ("/v1/completions", {"prompt": [5], "model": "davinci-002"}, "of one tokenizer"),
        ("/v1/completions", {"prompt": "a", "model": "gpt-4o", "logit_bias": {"5": 1}}, "of one tokenizer"),
        ("/tokenize", {}, "content or prompt"),
        ("/tokenize", {"content": "a" * 500_001}, "limit (text_chars)"),
        ("/detokenize", {"tokens": [-1]}, "no token -1"),
    ],
)
def test_refusals(server, path, body, cause):
    assert cause in ask(server, path, **body).json()["error"]["message"]
