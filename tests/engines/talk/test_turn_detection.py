"""Turn detection, with no model and no clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import Busy
from engines.talk.turns import (
    FRAME,
    LONGEST_TURN,
    MS,
    Dismissed,
    Overlap,
    SpeechResumed,
    SpeechStarted,
    TurnDetector,
    TurnEnded,
    TurnRules,
)

ANSWER = "The capital of France is Paris, which lies on the Seine."


def play(*script, answer=None, is_playing=False):
    """The events, each with its time in ms. A step is a pause in ms, or ms of speech with all the words by its end."""
    detector = TurnDetector(TurnRules())
    detector.answer = answer
    events = []
    words = ""
    for step in script:
        milliseconds, words = step if isinstance(step, tuple) else (step, words)
        for _ in range(round(milliseconds * MS / FRAME)):
            new = detector.add(float(isinstance(step, tuple)), is_playing)
            if detector.needs_words:
                detector.judge(words)
            events += [(event, detector.position // MS) for event in new + detector.decide()]
    return events


def kinds(events):
    return [type(event) for event, _ in events]


def test_a_turn_ends_one_pause_after_its_last_speech():
    events = play(1024, (1024, "What time is it?"), 2000)
    assert events == [
        (SpeechStarted(724 * MS), 1120),
        (TurnEnded(724 * MS, 2560 * MS, "What time is it?"), 2560),
    ]


@pytest.mark.parametrize("opening", ["What is the capital of?", "What is", "I wonder,", "So, um.", "Was ist die..."])
def test_a_pause_in_the_middle_of_a_sentence_does_not_end_it(opening):
    events = play((1000, opening), 1500, (500, "All of it?"), 600)
    assert kinds(events) == [SpeechStarted, SpeechResumed, TurnEnded]
    assert events[-1][0].text == "All of it?"
    assert kinds(play((1000, opening), 2100)) == [SpeechStarted, TurnEnded]


def test_a_click_is_nothing_and_a_noise_has_no_words():
    assert play((64, "Hello."), 1000) == []
    assert play((300, "(coughs)"), 600)[-1][0].text == ""


@pytest.mark.parametrize("sound", ["", "[inaudible]", "Mm-hmm.", "Uh-huh.", "Okay, I see.", "Ahem!", "Thank you."])
def test_a_cough_or_a_backchannel_does_not_interrupt(sound):
    assert kinds(play((500, sound), 1000, answer=ANSWER)) == [Overlap, Dismissed]


@pytest.mark.parametrize("words", ["Stop.", "No.", "Okay, but why?", "And the capital of Spain?", "停止。"])
def test_words_interrupt_and_the_overlap_is_told_within_100_ms(words):
    events = play((416, words), 1000, answer=ANSWER, is_playing=True)
    assert kinds(events) == [Overlap, SpeechStarted, TurnEnded]
    assert events[0][1] <= 100


def test_the_answers_own_words_interrupt_only_if_the_speakers_were_silent():
    echo = (1500, "capital of Frantz is Paris.")
    assert kinds(play(echo, 1000, answer=ANSWER, is_playing=True)) == [Overlap, Dismissed]
    assert kinds(play(echo, 1000, answer=ANSWER)) == [Overlap, SpeechStarted, TurnEnded]


def test_a_failure_to_recognise_is_never_dismissed():
    busy = Busy("Not now.")
    assert play((500, busy), 600, answer=ANSWER)[-1][0].error is busy


def test_endless_speech_is_cut_into_turns():
    assert kinds(play((LONGEST_TURN // MS + 500, "and"))) == [SpeechStarted, TurnEnded, SpeechStarted]


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 900) | st.tuples(st.integers(0, 900), st.sampled_from(["", "Yes.", "Why not?", "the"]))),
    st.sampled_from([None, ANSWER]),
)
def test_whatever_begins_ends_and_turns_do_not_overlap(script, answer):
    events = [event for event, _ in play(*script, 2100, answer=answer)]
    openings = [event for event in events if isinstance(event, Overlap if answer else SpeechStarted)]
    assert len(openings) == sum(isinstance(event, TurnEnded | Dismissed) for event in events)
    times = [time for event in events if isinstance(event, TurnEnded) for time in (event.start, event.end)]
    assert times == sorted(times)


@pytest.mark.parametrize(("heard", "is_own"), [("Stop.", False), ("Wait!", False), ("towns", True), ("to the", True)])
def test_a_short_word_is_not_taken_for_echo_by_chance(heard, is_own):
    answer = "The river in Iowa itself runs through three towns to the sea."
    events = play((500, heard), 1000, answer=answer, is_playing=True)
    assert (Dismissed in kinds(events)) == is_own
