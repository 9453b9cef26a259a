"""Excerpts and clustering, with no model."""

import numpy as np
import pytest

from engines import Segment, Word
from engines.media.audio import RATE
from engines.worker.transcription.speakers.clustering import cluster
from engines.worker.transcription.speakers.excerpts import excerpts_of, labelled, sounds_of


def voices(speakers):
    """Vectors as alike as a real model's: about 0.55 for one voice, and 0.1 for two."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(max(speakers) + 1, 192)) + 0.45 * random.normal(size=192)
    return (centres[speakers] + random.normal(size=(len(speakers), 192))).astype(np.float32)


def same_grouping(found, speakers):
    return len(set(zip(found, speakers, strict=True))) == len(set(found)) == len(set(speakers))


@pytest.mark.parametrize(("count", "excerpts"), [(1, 1), (1, 30), (2, 2), (4, 30), (7, 3000)])
@pytest.mark.parametrize("given", [False, True])
def test_speakers_are_found_or_given(count, excerpts, given):
    speakers = np.random.default_rng(0).permutation(np.arange(excerpts) % count).tolist()
    assert same_grouping(cluster(voices(speakers), np.full(excerpts, 2.0), count if given else None), speakers)


@pytest.mark.parametrize("count", [None, 2])
def test_a_cough_is_not_a_speaker(count):
    speakers = [0, 0, 2, 0, 1, 1]
    vectors = voices(speakers)
    vectors[2] = -vectors.sum(axis=0)
    found = cluster(vectors, np.array([60, 60, 1.1, 60, 60, 60]), count)
    assert len(set(found)) == 2
    assert found[0] == found[3] != found[4]


def test_a_given_count_overrules_the_voices_as_far_as_it_can():
    vectors = voices([0, 0, 1, 1, 2, 2])
    assert [len(set(cluster(vectors, np.full(6, 2.0), count))) for count in (1, 2, 4, 9)] == [1, 2, 4, 6]


def test_a_segment_is_split_where_its_speaker_changes():
    words = (Word(0, 1, " Ready?", 1), Word(1.5, 2, " Yes", 1), Word(2, 3, " sir", 1))
    segments = [Segment(0, 3, "Ready? Yes sir", words, language="en"), Segment(4, 5, "Go", tokens=(7,))]
    excerpts = excerpts_of(segments)
    assert [(each.start, each.end) for each in excerpts] == [(0, 1), (1.5, 3), (4, 5)]
    split = labelled(segments, excerpts, [5, 2, 2])
    assert [(each.text, each.speaker, each.new_speaker) for each in split] == [
        ("Ready?", "A", False),
        ("Yes sir", "B", True),
        ("Go", "B", False),
    ]
    assert (split[1].start, split[1].language, split[2].tokens) == (1.5, "en", (7,))


def test_each_excerpt_gets_its_own_samples_even_past_the_end():
    times = [(0, 1), (3.5, 4.5), (4, 4.1), (6, 7), (9.5, 11), (20, 21)]
    excerpts = excerpts_of([Segment(start, end, "a") for start, end in times])
    clock = np.arange(10 * RATE, dtype=np.float32) / RATE
    sounds = dict(filter(None, sounds_of(excerpts, np.array_split(clock, 7))))
    spans = [(sounds[place].min(), sounds[place].max()) for place in range(len(times))]
    assert np.allclose(spans, [*times[:4], (9.5, 10), (0, 0)], atol=0.001)
