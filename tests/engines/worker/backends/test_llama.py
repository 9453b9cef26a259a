"""What is particular to llama.cpp: its settings, its threads, and what would abort it."""

import logging
import re

import numpy as np
import psutil
import pytest

from engines import BadInput, Message, ModelSettings, Picture, Quartet, Reply, Rows, Sampling, Settings, Tokens
from tests.support import CHAT, VISION, chat_only, greedy, spare_cache, tiny, wait_until


def test_per_model_settings_reach_the_library(caplog):
    caplog.set_level(logging.DEBUG, "quartet.native")
    options = ModelSettings(
        context=16384,
        cache_tokens=20480,
        parallel=3,
        rope_scaling="yarn",
        rope_scale=2,
        rope_base=110_000,
        yarn_original_context=8000,
        kv_type="q8_0",
        mmap=True,
    )
    with chat_only(CHAT, options, gpu_layers=5) as quartet:
        assert "Paris" in quartet.chat.reply("What is the capital of France?", greedy()).text
        info = quartet.chat.model().info
    assert info.context == 16384
    assert "CPU" in info.notice or dict(info.card)["Runs on"] == "GPU"
    said = re.sub(" +", " ", caplog.text)
    for setting in ("n_ctx = 20480", "n_seq_max = 6", "freq_scale = 0.5", "freq_base = 110000", "K (q8_0)", "Mapped"):
        assert setting in said


def test_a_gguf_files_sampling_and_suppressed_tokens_are_honoured(tmp_path):
    def recommend(writer):
        writer.add_sampling_temp(0)
        writer.add_sampling_top_k(-1)
        writer.add_sampling_top_p(0.5)
        writer.add_array("tokenizer.ggml.suppress_tokens", [4649])  # " France"

    file = tiny.text_gguf(tmp_path / "m.gguf", "llama", metadata=recommend)
    with chat_only(file, ModelSettings(sampling=Sampling(top_p=0.25))) as quartet:
        assert quartet.chat.model().describe().sampling == Sampling(temperature=0, top_k=0, top_p=0.25)
        for temperature in (None, 1):
            urged = Sampling(temperature=temperature, max_tokens=2, logit_bias={4649: 100, 30: 50})
            assert quartet.chat.reply("Hi", urged).text == ".."
        assert quartet.chat.reply("Hi", Sampling(grammar="root ::= <[4649]>")).text == " France"


@pytest.mark.parametrize("kind", ["lfm2", "gemma2"])
def test_a_memory_that_cannot_be_cut_back_resumes_from_the_turn_before(kind, tmp_path):
    with chat_only(f"{tiny.checkpoint(tmp_path / kind, kind)}:F32", cache_dir=spare_cache(tmp_path)) as quartet:
        for turn, end in enumerate((200, 230, 260)):
            prompt = [Tokens((*range(100, end), 7, 7))]  # the next turn lacks these last two, and the answer
            resumed, afresh = (
                Reply().add(quartet.chat.complete(prompt, greedy(3, logprobs=1), visitor=visitor))
                for visitor in ("regular", f"newcomer {turn}")
            )
            assert (resumed.finished.cached_tokens, afresh.finished.cached_tokens) == ([0, 86, 116][turn], 0)
            assert resumed.tokens[0].top[0].logprob == pytest.approx(afresh.tokens[0].top[0].logprob, abs=0.01)


def test_mirostat_takes_a_target_of_zero(quartet):
    """With no surprise allowed, it leaves only the likeliest token."""
    unsurprised = Sampling(temperature=1, mirostat=2, mirostat_tau=0, max_tokens=6, seed=3)
    texts = [Reply().add(quartet.chat.complete("Once upon", each)).text for each in (unsurprised, greedy(6))]
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (Rows(np.ones((513, 576)), causal=False), "reads 512 at once"),
        (Rows(np.ones((4, 576)), positions=np.zeros((4, 4), np.int32)), "M-RoPE"),
        (Rows(np.ones((4, 576)), advance=2), "M-RoPE"),
        (Tokens((1.5,)), "no token 1.5"),
    ],
)
def test_spans_that_would_abort_the_library_are_refused(quartet, part, cause):
    with pytest.raises(BadInput, match=cause):
        list(quartet.chat.complete([part], greedy(1)))


def test_a_long_idle_chat_is_not_swapped_into_a_pool_that_it_would_overflow():
    def submit(*runs, tokens=2):
        prompt = Tokens(tuple(token for token, count in runs for _ in range(count)))
        return quartet.chat.complete([prompt], greedy(tokens, logit_bias={30: 100}))

    with chat_only(CHAT, ModelSettings(context=256, speculate=False, flash_attention=False)) as quartet:
        list(submit((100, 100), (101, 140)))
        answering = submit((102, 200), tokens=40)
        reply = Reply()
        wait_until(lambda: reply.add(answering.take()).text)
        newcomers = [submit((100, 100), (question, 2)) for question in (103, 104)]
        assert all(Reply().add(stream).finished for stream in (*newcomers, answering))
        assert quartet.chat.model().restarts == 0


def busy_threads(pid, work):
    """How many of a process's threads do a real share of `work`."""

    def seconds():
        return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process(pid).threads()}

    before = seconds()
    work()
    spent = [total - before.get(thread, 0) for thread, total in seconds().items()]
    return sum(each > max(spent) / 4 for each in spent)


def test_the_libraries_use_only_their_share_of_the_cores():
    def look(shade):
        picture = Picture(np.full((64, 64, 3), shade, np.uint8), "low")
        assert Reply().add(quartet.vision.stream([Message("user", (picture, "What?"))], greedy(1))).finished

    def hear(stream, pieces):
        for _ in range(pieces):
            while not Reply().add(stream.take()).text:
                pass

    undrafted = dict.fromkeys((CHAT, VISION), ModelSettings(speculate=False))  # so that the answers last
    endless = greedy(4000, logit_bias={30: 100})
    with Quartet(Settings(chat=(CHAT,), vision=VISION, speech=None, threads=2, models=undrafted)) as quartet:
        quartet.wait()
        chat, vision = quartet.pool.of("chat", "vision")
        with quartet.chat.stream("Hi", endless) as answer:
            with quartet.chat.stream("Hi", endless, model="vision") as other:
                hear(other, 1)
                answer.take()
                hear(answer, 5)  # the step that was under way may have had both cores
                assert busy_threads(chat.pid, lambda: hear(answer, 100)) == 1
            assert busy_threads(vision.pid, lambda: look(0)) == 1
        assert busy_threads(vision.pid, lambda: look(1)) == 2
