"""The vision engine on a real model, and on tiny ones with other kinds of projector."""

import math

import numpy as np
import pytest

from engines import (
    Document,
    Message,
    ModelSettings,
    Page,
    Picture,
    Progress,
    Quartet,
    Reply,
    Sampling,
    Settings,
    TooLarge,
)
from tests.support import EXAMPLES, VISION, greedy, tiny, wait_for_rest


def noise(side, detail="high", seed=0):
    return Picture(np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8), detail)


def ask(quartet, turns, *parts, tokens=24):
    turns.append(Message("user", parts))
    reply = Reply().add(quartet.vision.stream(turns, greedy(tokens, logprobs=1)))
    turns.append(Message("assistant", reply.text))
    return reply


def test_each_answer_is_about_its_own_picture(quartet):
    turns = []
    for name, subjects in (("cat", ["cat"]), ("coffee", ["coffee", "cup"]), ("rocket", ["rocket", "launch", "space"])):
        reply = ask(quartet, turns, quartet.vision.load(EXAMPLES / f"{name}.jpg"), "What is in this picture?")
        assert reply.started.tiles_encoded <= 1
        assert any(subject in reply.text.lower() for subject in subjects), reply.text


def test_a_picture_is_encoded_once_and_ahead_of_the_question(quartet):
    picture, turns = noise(300, "low"), []
    assert any(isinstance(event, Progress) for event in quartet.vision.prepare([picture]))
    replies = [ask(quartet, turns, *parts, tokens=4) for parts in ([picture, "What?"], ["Why?"], ["Where?"])]
    assert [reply.started.tiles_encoded for reply in replies] == [0, 0, 0]
    assert replies[2].finished.cached_tokens >= replies[1].finished.prompt_tokens


def test_auto_reads_a_receipt(quartet):
    assert "35.45" in quartet.vision.ask(EXAMPLES / "receipt.png", "What is the total on this receipt?").text


def test_stop_works_between_tiles(quartet):
    def tiles_to_encode():
        """Stops at the first of them."""
        with quartet.vision.stream([Message("user", (noise(2048), "What?"))]) as stream:
            stage = next(each.stage for each in stream if isinstance(each, Progress) and "tile 1 of" in each.stage)
        wait_for_rest(quartet.vision.model().pid, cpu_seconds=math.inf)  # the tiles are counted instead
        return int(stage.split()[-1])

    assert tiles_to_encode() == 17
    assert tiles_to_encode() >= 15


def test_too_many_images(quartet):
    with pytest.raises(TooLarge, match="17 images"):
        quartet.vision.stream([Message("user", (noise(8),) * 17)])


@pytest.mark.parametrize(("text", "projector"), [("qwen2vl", "qwen2vl_merger"), ("llama", "gemma3")])
def test_m_rope_and_non_causal_projectors(tmp_path, text, projector):
    tiny.text_gguf(tmp_path / "model.gguf", text)
    tiny.projector_gguf(tmp_path / "mmproj.gguf", projector)
    settings, turns = Settings(chat=(), speech=None, vision=str(tmp_path)), []
    with Quartet(settings) as quartet:
        first = ask(quartet, turns, noise(2048), "One", tokens=2)
        other = ask(quartet, [], noise(2048, seed=1), "One", tokens=2)
        cached = ask(quartet, turns, noise(90, "low"), "Two", tokens=2)
        assert quartet.vision.model().restarts == 0
    with Quartet(settings) as quartet:
        fresh = ask(quartet, turns[:2], *turns[2].parts, tokens=2)
    assert first.tokens[0].chosen != other.tokens[0].chosen
    assert cached.finished.cached_tokens >= first.finished.prompt_tokens
    assert cached.tokens[0].chosen.logprob == pytest.approx(fresh.tokens[0].chosen.logprob, abs=0.02)


def test_the_owners_sampling_comes_before_the_greedy_default():
    note = Message("user", (Document("note.txt", [Page("", "The ferry leaves at nine.")]), "When does it leave?"))
    hot = ModelSettings(sampling=Sampling(temperature=5, top_k=0, top_p=1, min_p=0, max_tokens=4))
    with Quartet(Settings(tabs=["vision"], vision=VISION, models={VISION: hot})) as quartet:
        streams = [quartet.vision.stream([Message("user", "Hi")], Sampling(seed=seed)) for seed in (1, 2)]
        streams += [quartet.chat.stream([note], Sampling(seed=seed), model=VISION) for seed in (1, 2)]
        answers = [Reply().add(stream).text for stream in streams]
    assert answers[0] != answers[1]
    assert answers[2] != answers[3]
