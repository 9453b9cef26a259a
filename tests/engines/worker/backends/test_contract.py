"""What every text Runner must do."""

import os
import signal

import pytest

from engines import BadInput, ContextOverflow, Delta, Message, ModelSettings, Reply, Unavailable
from tests.engines.worker.backends.setups import SETUPS, simulated
from tests.support import chat_only, greedy, wait_for_rest

SPLIT = "한국어🙂"


@pytest.fixture(scope="module", params=[pytest.param(n, marks=[pytest.mark.sophgo] * (n == "libbmrt")) for n in SETUPS])
def chat(request, tmp_path_factory):
    library = simulated("runtime/libbmrt.so") if request.param == "libbmrt" else None
    with SETUPS[request.param](tmp_path_factory.mktemp("model")) as name:
        with chat_only(name, ModelSettings(context=512, sophgo_library=library)) as quartet:
            quartet.wait()
            yield quartet.chat


def answer(chat, messages, tokens=8):
    """The text, and where the back end tells, how sure it was of its first token."""
    if "logprobs" not in chat.model().info.capabilities:
        return chat.reply(messages, greedy(200)).text, 0
    reply = chat.reply(messages, greedy(tokens, logprobs=0))
    return reply.text, reply.tokens[0].chosen.logprob


def test_a_stream_joins_to_the_whole_answer_and_stops_at_its_limit(chat):
    events = list(chat.stream("Write a long story.", greedy(6)))
    reply = Reply().add(events)
    assert reply.started
    assert any(isinstance(event, Delta) for event in events)
    assert events[-1] == reply.finished
    assert (reply.finished.reason, reply.finished.completion_tokens) == ("length", 6)
    assert reply.text == chat.reply("Write a long story.", greedy(6)).text


def test_earlier_turns_count_and_other_conversations_do_not(chat):
    def talk(name):
        return answer(chat, [Message("user", f"I am {name}"), Message("assistant", "Ok"), Message("user", "Who?")], 2)

    first, other, again = talk("Ada"), talk("Bo"), talk("Ada")
    assert first != other
    assert again == (first[0], pytest.approx(first[1], abs=0.2))


def test_a_stop_string_ends_the_answer(chat):
    whole = chat.reply("Write a long story.", greedy(8)).text
    stop = whole[2:4]
    reply = chat.reply("Write a long story.", greedy(8, stop=(stop,)))
    assert (reply.text, reply.finished.reason) == (whole.partition(stop)[0], "stop")


def test_characters_split_over_tokens_arrive_whole(chat):
    forced = {"json_schema": {"const": SPLIT}} if "json_schema" in chat.model().info.capabilities else {}
    text = chat.reply(SPLIT, greedy(200, **forced)).text
    assert SPLIT in text
    assert "\ufffd" not in text


def test_an_overlong_conversation_is_refused_or_trimmed(chat):
    turns = [Message(role, "a b") for role in ("user", "assistant") * 150] + [Message("user", "Hi")]
    with pytest.raises(ContextOverflow, match=r"\d.*\d"):
        chat.reply(turns, greedy(2))
    assert Reply().add(chat.stream(turns, greedy(2), trim=True)).started.dropped_messages > 100
    with pytest.raises(ContextOverflow):
        list(chat.stream("a b " * 600, greedy(2), trim=True))


def test_what_it_cannot_do_is_refused_by_name(chat):
    if "mirostat" in chat.model().info.capabilities:
        assert chat.reply("Hi", greedy(2, mirostat=2)).finished
    else:
        with pytest.raises(BadInput, match="mirostat"):
            chat.reply("Hi", greedy(2, mirostat=2))


def test_two_visitors_each_get_their_own_answer(chat):
    questions = ("What is the capital of France?", "Hello")
    alone = [chat.reply(question, greedy(4)).text for question in questions]
    streams = [chat.stream(question, greedy(4), visitor=question) for question in questions]
    assert [Reply().add(stream).text for stream in streams] == alone


def test_stopping_twenty_times_leaves_it_free(chat):
    for _ in range(20):
        with chat.stream("Write a long story.", greedy(400)) as stream:
            stream.take()
    if "libbmrt" not in chat.model().info.backend:  # the simulator's own threads spin even when it is idle
        wait_for_rest(chat.model().pid)
    assert not chat.model().visitors
    assert chat.reply("Hi", greedy(2)).finished


def test_a_crash_is_a_clear_error_and_the_worker_comes_back(chat):
    os.kill(pid := chat.model().pid, signal.SIGSTOP)
    stream = chat.stream("Write a long story.", greedy(400))
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(Unavailable, match="restarting"):
        list(stream)
    assert chat.reply("Hi", greedy(2)).finished
