import json
import tomllib
from dataclasses import asdict

import numpy as np

from demos.lab.setup import open_setup, save_setup
from demos.transcripts import parse_file, render
from engines import Answers, Limits, load_settings
from tests.released import STORED, assert_holds


def test_a_config_file_with_every_key():
    stored = tomllib.loads((STORED / "quartet.toml").read_text(encoding="utf-8"))
    del stored["version"]
    settings = load_settings({"config": STORED / "quartet.toml"}, {})
    assert_holds(json.loads(json.dumps(asdict(settings), default=str)), stored | {"vision": None})


def test_lab_rows(quartet):
    rows = quartet.inject.load((STORED / "rows.npy").read_bytes())
    np.testing.assert_array_equal(rows.values, np.load(STORED / "rows.npy"))
    np.testing.assert_array_equal(rows.values, quartet.inject.rows(" New Zealand").values)


def test_an_experiment_opens_whole_and_runs(quartet, tmp_path):
    data = (STORED / "experiment.json").read_bytes()
    setup, files = open_setup(data, Limits())
    paths = {name: tmp_path / name for name in files}
    for name, path in paths.items():
        path.write_bytes(files[name])
    assert_holds(json.loads(save_setup(setup, paths)), json.loads(data) | {"version": 2, "head": "15"})
    assert "New Zealand" in quartet.inject.run(setup.experiment(paths), model=setup.model).result(Answers).injected


def test_a_transcript_is_read_back_whole():
    data = (STORED / "transcript.json").read_bytes()
    transcript, translated = parse_file(data, Limits())
    assert "".join(word.text for word in transcript.segments[0].words).strip() == transcript.text
    assert_holds(json.loads(render(transcript, "verbose_json", translated=translated)), json.loads(data))
