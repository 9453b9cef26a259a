import json

import numpy as np
import onnxruntime
import pytest

from engines import Message, ModelSettings, Reply, Tokens, Unavailable
from engines.worker.backends.onnx.chatglm import TEMPLATE, ChatGlmPromptBuilder, ChatGlmVocabulary
from tests.support import chat_only, graphs, greedy


def recomputed(folder, ids, prefix, count):
    """Greedy tokens from whole runs of the graph, with no cache."""
    session, ids = onnxruntime.InferenceSession(folder / "model.onnx"), list(ids)
    for _ in range(count):
        places = np.arange(len(ids))[None]
        feeds = {"input_ids": np.array([ids]), "prefix_mask": (places < prefix) * 1, "use_past": np.array(False)}
        feeds |= {"attention_mask": places * 0 + 1, "position_ids": places}
        for port in session.get_inputs():
            if port.name not in feeds:
                feeds[port.name] = np.zeros([0 if size == "past" else size for size in port.shape], np.float32)
        logits = session.run(["logits"], {port.name: feeds[port.name] for port in session.get_inputs()})[0]
        ids.append(int(logits[0, -1].argmax()))
    return ids[-count:]


@pytest.mark.parametrize("make", [graphs.chatglm, graphs.modern])
def test_cached_decoding_equals_a_full_recompute(tmp_path, make):
    start = 2 + len(graphs.GLM_PIECES) - 1  # <sop>
    with chat_only(make(tmp_path)) as quartet:
        for ids in ((350, 351, 352, 350, 351, start - 1, start), (350, 351, 352, 353, start - 1, start)):
            reply = Reply().add(quartet.chat.complete([Tokens(ids)], greedy(20, logprobs=0)))
            assert [choice.chosen.token for choice in reply.tokens] == recomputed(tmp_path, ids, len(ids) - 1, 20)
        assert dict(quartet.chat.model().info.card)["Layers"] == "2"


def test_chatglm_rounds_and_white_space(tmp_path):
    vocabulary = ChatGlmVocabulary(graphs.chatglm(tmp_path) / "sentencepiece.model")

    def prompt(*texts):
        messages = [Message(role, text) for role, text in zip(("user", "assistant") * 2, texts, strict=False)]
        ids = [token for span in ChatGlmPromptBuilder(vocabulary, TEMPLATE).chat(messages) for token in span.ids]
        assert ids[-2:] == [vocabulary.control_tokens[name] for name in ("[gMASK]", "<sop>")]
        return b"".join(map(vocabulary.piece, ids)).decode().removeprefix(" ")

    assert prompt("a\tb    c\n<n><eop>") == "a\tb    c\n<n><eop>"
    assert prompt("你好", "a", "b") == "[Round 0]\n问：你好\n答：a\n[Round 1]\n问：b\n答："


def test_a_missing_provider_falls_back_and_profiling_writes_a_trace(tmp_path):
    options = ModelSettings(onnx_providers=("Imaginary",), onnx_profile=tmp_path / "traces")
    with chat_only(graphs.modern(tmp_path), options) as quartet:
        assert quartet.chat.reply("Hi", greedy(2)).text
        assert "runs on CPU" in quartet.chat.model().info.notice
    assert json.loads(next(options.onnx_profile.iterdir()).read_text())


@pytest.mark.parametrize(
    ("file", "cause"), [("weights.bin", r"weights\.bin is missing"), ("tokenizer.json", "tokenizer")]
)
def test_a_missing_file_is_named(tmp_path, file, cause):
    (graphs.modern(tmp_path) / file).unlink()
    with chat_only(tmp_path) as quartet, pytest.raises(Unavailable, match=cause):
        quartet.wait()
