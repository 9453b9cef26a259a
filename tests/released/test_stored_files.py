import json
import tomllib
from dataclasses import asdict

import numpy as np

from demos.transcripts import parse_file, render
from engines import Limits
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


def test_a_transcript_is_read_back_whole():
    data = (STORED / "transcript.json").read_bytes()
    transcript, translated = parse_file(data, Limits())
    assert "".join(word.text for word in transcript.segments[0].words).strip() == transcript.text
    assert_holds(json.loads(render(transcript, "verbose_json", translated=translated)), json.loads(data))
