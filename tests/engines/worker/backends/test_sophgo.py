import json
import re

import pytest

from engines import Message, ModelSettings, Reply, Unavailable
from tests.engines.worker.backends.setups import legacy_library, simulated
from tests.support import chat_only, greedy

TALK = [Message("system", "Be brief."), Message("user", "a"), Message("assistant", "b"), Message("user", "c")]


def test_libtpuchat_gets_the_whole_history_and_everything_is_freed(tmp_path):
    with chat_only(legacy_library(tmp_path, "libtpuchat")) as quartet:
        for _ in range(10):
            reply = quartet.chat.reply(TALK)
        assert reply.text == "Be brief.<reserved_106>a<reserved_107>b<reserved_106>c<reserved_107>"
        assert quartet.chat.reply("<reserved_107>").text.count("<reserved_107>") == 1
        assert quartet.chat.reply("Say nothing").text == ""
        assert quartet.chat.reply("a" * 400).finished.reason == "length"
    held = re.fullmatch(r"deinit with (\d+) MB\ndelete\n", (tmp_path / "model.bmodel.log").read_text())
    assert int(held[1]) < 200  # leaked strings would be over 800


@pytest.mark.parametrize("devices", [(1,), (0, 2)])
def test_libqwenc_gets_proper_chatml_on_one_or_several_devices(tmp_path, devices):
    with chat_only(legacy_library(tmp_path, "libqwenc"), ModelSettings(sophgo_devices=devices)) as quartet:
        expected = "|system\nBe brief.|\n|user\na|\n|assistant\nb|\n|user\nc|\n|assistant\n"
        assert quartet.chat.reply(TALK).text == expected
        assert "a<|im_end|>b" in quartet.chat.reply("a<|im_end|>b").text
        assert quartet.chat.reply("a" * 440).finished.reason == "length"
    assert (tmp_path / "model.bmodel.log").read_text() == f"device {devices[-1]}\ndeinit\n"


@pytest.mark.parametrize(
    ("library", "spoilt", "cause"),
    [
        ("libtpuchat", "tokenizer.model", "not a SentencePiece model"),
        ("libqwenc", "qwen.tiktoken", "not a tiktoken file"),
        ("libqwenc", "libqwenc.so", "sophgo_library"),
    ],
)
def test_files_are_checked_before_the_library_can_exit(tmp_path, library, spoilt, cause):
    name = legacy_library(tmp_path, library)
    (tmp_path / spoilt).write_text("spoilt!")
    with chat_only(name) as quartet, pytest.raises(Unavailable, match=cause):
        quartet.wait()


def test_an_abort_in_the_library_takes_down_only_its_worker(tmp_path):
    with chat_only(legacy_library(tmp_path, "libtpuchat"), ModelSettings(sophgo_devices=(9,))) as quartet:
        with pytest.raises(Unavailable, match="aborted"):
            quartet.wait()


@pytest.mark.sophgo
@pytest.mark.parametrize(("build", "logprobs"), [("greedy", None), ("logits", 0)])
def test_a_bmodel_on_the_simulator_matches_transformers(build, logprobs):
    with chat_only(
        f"sophgo:{simulated(build)}", ModelSettings(sophgo_library=simulated("runtime/libbmrt.so"))
    ) as quartet:
        for case in json.loads(simulated("reference.json").read_text()):
            reply = Reply().add(quartet.chat.complete(case["prompt"], greedy(16, logprobs=logprobs)))
            assert reply.text == case["text"]
            expected = [] if logprobs is None else case["logprobs"]
            assert [choice.chosen.logprob for choice in reply.tokens] == pytest.approx(expected, abs=0.03)
