import json
import tomllib
from dataclasses import asdict

import numpy as np

from demos.transcripts import render
from engines import Language, Segment, Transcribed, Transcript, Word
from engines.config import load_settings
from tests.released import STORED


def assert_holds(actual, stored):
    """`actual` may have gained keys, and has lost nothing."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(actual[key], value)
    elif isinstance(stored, list):
        for ours, theirs in zip(actual, stored, strict=True):
            assert_holds(ours, theirs)
    else:
        assert actual == stored


def test_a_config_file_with_every_key():
    stored = tomllib.loads((STORED / "quartet.toml").read_text(encoding="utf-8"))
    del stored["version"]
    settings = load_settings({"config": STORED / "quartet.toml"}, {})
    assert_holds(json.loads(json.dumps(asdict(settings), default=str)), stored | {"vision": None})


def test_lab_rows(quartet):
    rows = quartet.inject.load((STORED / "rows.npy").read_bytes())
    np.testing.assert_array_equal(rows.values, np.load(STORED / "rows.npy"))
    np.testing.assert_array_equal(rows.values, quartet.inject.rows(" New Zealand").values)


def test_a_transcript_is_written_with_all_that_it_held():
    stored = json.loads((STORED / "transcript.json").read_text(encoding="utf-8"))
    words = [Word(each["start"], each["end"], " " + each["word"], each["probability"]) for each in stored["words"]]
    segments = [
        Segment(
            each["start"],
            each["end"],
            each["text"],
            words=tuple(word for word in words if each["start"] <= word.start < each["end"]),
            tokens=tuple(each["tokens"]),
            mean_logprob=each["avg_logprob"],
            no_speech_probability=each["no_speech_prob"],
        )
        for each in stored["segments"]
    ]
    transcript = Transcript(segments, Language("en"), finished=Transcribed(stored["duration"]))
    assert_holds(json.loads(render(transcript, "verbose_json")), stored)
