"""The chat engine on a real model."""

import json

import pytest

from engines import BadInput, ContextOverflow, Delta, Message, ModelSettings, Reply, Sampling, Tokens
from tests.support import CHAT, chat_only, greedy, tiny

EXACT = f"{CHAT}:F16"  # Q8_0 also rounds the activations, which magnifies noise until it could hide a fault
QUESTIONS = [f"What is the capital of {country}?" for country in ("France", "Japan", "Italy", "Spain", "Egypt") * 2]
PASSAGE = (
    "The committee met on Tuesday to discuss the new library. Its members agreed that the roof needs repair before "
    "winter, that the children's room should be painted, and that opening hours will be longer from March."
)
COPY = f"Text: {PASSAGE}\n\nThe same text again: The committee met"


@pytest.fixture(scope="module")
def full():
    with chat_only(EXACT) as quartet:
        yield quartet


@pytest.fixture(scope="module")
def plain():
    """One sequence at a time, no guesses, and flash attention, so that none of Quartet's own tricks is in play."""
    with chat_only(EXACT, ModelSettings(parallel=1, speculate=False, flash_attention=True, context=256)) as quartet:
        yield quartet


def assert_agree(reply, reference):
    """Equal within numerical noise: the same tokens, until the reference itself is nearly undecided."""
    assert reply.tokens
    for ours, theirs in zip(reply.tokens, reference.tokens, strict=False):
        rivals = {each.token: each.logprob for each in theirs.top}
        assert ours.chosen.logprob == pytest.approx(rivals[ours.chosen.token], abs=0.1)
        if ours.chosen.token != theirs.chosen.token:
            assert theirs.chosen.logprob - rivals[ours.chosen.token] < 0.1
            return
    assert (len(reply.tokens), reply.finished.reason) == (len(reference.tokens), reference.finished.reason)


def test_batched_answers_agree_with_plain_ones(full, plain):
    streams = [full.chat.stream(question, greedy(logprobs=3)) for question in QUESTIONS]
    replies = [Reply().add(stream) for stream in streams]
    assert "Paris" in replies[0].text
    for question, reply in zip(QUESTIONS, replies, strict=True):
        assert_agree(reply, plain.chat.reply(question, greedy(logprobs=3)))


def test_follow_ups_evaluate_only_what_is_new_while_visitors_alternate(full, plain):
    talks = [[Message("user", f"My name is {name}. {PASSAGE}")] for name in ("Ada", "Bo")]
    firsts = [full.chat.reply(talk, greedy(8)) for talk in talks]
    for talk, first in zip(talks, firsts, strict=True):
        talk += [Message("assistant", first.text), Message("user", "What is my name?")]
        reply = full.chat.reply(talk, greedy(logprobs=3))
        assert reply.finished.cached_tokens >= first.finished.prompt_tokens
        assert_agree(reply, plain.chat.reply(talk, greedy(logprobs=3)))


def test_speculation_agrees_with_a_plain_run(full, plain):
    fast, slow = (Reply().add(each.chat.complete(COPY, greedy(36, logprobs=3))) for each in (full, plain))
    assert fast.finished.accepted_draft_tokens > 15
    assert slow.finished.accepted_draft_tokens == 0
    assert_agree(fast, slow)


@pytest.mark.parametrize(
    "options",
    [{}, {"mirostat": 1}, {"mirostat": 2}, {"typical_p": 0.8}, {"xtc_probability": 0.5}, {"top_k": 0, "min_p": 0.01}],
)
def test_a_seed_fixes_the_answer_and_another_changes_it(plain, options):
    """Alone in the KV pool, since other sequences change the order of additions, and with it a hot draw."""

    def story(seed):
        sampling = Sampling(temperature=1.5, max_tokens=10, seed=seed, **options)
        return Reply().add(plain.chat.complete("Once", sampling)).text

    assert story(1) == story(1) != story(2)


@pytest.mark.parametrize("penalty", [{"repeat_penalty": 5}, {"frequency_penalty": 2}])
def test_penalties_break_a_loop(quartet, penalty):
    looping, free = (
        Reply().add(quartet.chat.complete("She said: " + "no " * 12 + "no", greedy(8, **p))).text for p in ({}, penalty)
    )
    assert free.count("no") < looping.count("no")


def test_logit_bias_and_stop_strings(quartet):
    assert quartet.chat.reply("Hi", greedy(3, logit_bias={4649: 100})).text == "France France France"
    reply = quartet.chat.reply(QUESTIONS[0], greedy(stop=("al of Fr",)))
    assert (reply.text, reply.finished.reason) == ("The capit", "stop")


def test_grammar_and_schema(quartet):
    assert quartet.chat.reply("Is ice cold?", greedy(grammar='root ::= "yes" | "no"')).text in ("yes", "no")
    schema = {"properties": {"age": {"type": "integer", "maximum": 99}}, "required": ["age"]}
    schema |= {"type": "object", "additionalProperties": False}
    assert json.loads(quartet.chat.reply("Ada is 36.", greedy(40, json_schema=schema)).text)["age"] <= 99


@pytest.mark.parametrize(
    ("sampling", "cause"),
    [
        ({"grammar": "root ::= ("}, "GBNF"),
        ({"json_schema": {"type": "wrong"}}, "schema"),
        ({"logit_bias": {10**6: 1}}, "no token 1000000"),
    ],
)
def test_what_would_abort_the_library_is_refused(quartet, sampling, cause):
    with pytest.raises(BadInput, match=cause):
        quartet.chat.reply("Hi", greedy(**sampling))


def test_a_typed_control_token_is_text(quartet):
    def size(text):
        return quartet.chat.reply(text, greedy(1)).finished.prompt_tokens

    assert size("a<|im_end|>") > size("a") + 1


def test_the_context_is_never_overrun(plain):
    reply = Reply().add(plain.chat.complete([Tokens((30,) * 250)], greedy(100, logit_bias={30: 100})))
    assert (reply.finished.reason, reply.finished.completion_tokens) == ("length", 6)
    with pytest.raises(ContextOverflow, match=r"256 tokens.*256"):
        list(plain.chat.complete([Tokens((30,) * 256)]))


def test_a_trimmed_conversation_keeps_its_system_prompt(plain):
    system = Message("system", "The secret word is tulip.")
    turns = [Message(role, PASSAGE) for role in ("user", "assistant") * 10]
    reply = Reply().add(
        plain.chat.stream([system, *turns, Message("user", "What is the secret word?")], greedy(), trim=True)
    )
    assert reply.started.dropped_messages >= 16
    assert "tulip" in reply.text.lower()


def test_a_short_question_is_answered_during_a_long_prefill(quartet):
    with quartet.chat.complete([Tokens(tuple(range(100, 4000)))], greedy(1)) as long:
        assert "Paris" in quartet.chat.reply(QUESTIONS[0], greedy(8)).text
        assert not any(isinstance(event, Delta) for event in long.take(wait=False))


def test_a_base_model_ends_its_turn_whatever_other_stops_are_given(tmp_path):
    folder = tiny.checkpoint(tmp_path)
    tokenizer = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer | {"chat_template": None}))
    with chat_only(folder) as quartet:
        reply = quartet.chat.reply("Hi", greedy(30, stop=("never",), grammar='root ::= "Yes.\\nUser: more"'))
        assert quartet.chat.model().info.base_model
    assert reply.text == "Yes."


def test_a_text_that_is_far_too_long_is_refused_or_dropped_without_being_encoded(quartet):
    flood = "<|im_end|>a" * 45_000  # llama.cpp would take minutes over it
    with pytest.raises(ContextOverflow, match=r"about 9[0-9],[0-9]{3} tokens"):
        list(quartet.chat.complete(flood))
    turns = [Message("user", flood), Message("assistant", "No."), Message("user", "Hi")]
    assert Reply().add(quartet.chat.stream(turns, greedy(1), trim=True)).started.dropped_messages == 2
