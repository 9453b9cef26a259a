import shutil
from argparse import ArgumentParser
from pathlib import Path

import pytest

from demos.commands.transcribe import add_arguments, plan, transcribe
from engines import BadInput, Settings
from tests.support import EXAMPLES, SPEECH


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(EXAMPLES / "speech.wav", name)


def run(*words):
    parser = ArgumentParser()
    add_arguments(parser)
    return transcribe(Settings(chat=("missing/never-loaded",), speech=SPEECH), parser.parse_args(words))


def test_a_folder_with_a_bad_file_and_one_that_is_done(capsys):
    make("in/done.wav", "in/week 2/Memo 3.1.WAV")
    Path("in/bad.mp3").write_bytes(b"junk" * 500)
    Path("in/done.srt").write_text("corrected by hand")

    assert run("in", "nowhere.wav") == 1
    printed = capsys.readouterr()
    assert printed.out == "in/week 2/Memo 3.1.srt\n"
    assert "in/bad.mp3: failed. The file is corrupt" in printed.err
    assert "2 failed, 1 skipped, 1 transcribed" in printed.err
    assert "station" in Path("in/week 2/Memo 3.1.srt").read_text()
    assert Path("in/done.srt").read_text() == "corrected by hand"

    assert run("in/done.wav", "--overwrite", "--format", "srt", "--format", "txt") == 0
    assert "station" in Path("in/done.srt").read_text()
    assert "station" in Path("in/done.txt").read_text()


def test_every_recording_gets_a_file_of_its_own(capsys):
    make("in/a.mp3", "in/a.wav", "in/sub/a.wav", "in/._a.wav", "in/notes.pdf")
    tasks = plan([Path("in"), Path("in/a.wav")], Path("out"))
    assert [str(task.output("srt")) for task in tasks] == ["out/a.mp3.srt", "out/a.wav.srt", "out/sub/a.srt"]
    assert ".pdf" in capsys.readouterr().err
    with pytest.raises(BadInput, match="same transcript file"):
        plan([Path("in/a.wav"), Path("in/sub/a.wav")], Path("out"))
