import json
from contextlib import closing

import numpy as np
import onnx.parser
import pytest
from piper import PiperConfig
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from engines import BadInput, Limits, ModelSettings, Quartet, Settings, Sound, TooLarge, Unavailable, UnknownModel
from engines.doctor import _model
from engines.models.resolve import resolve
from engines.models.selection import select
from engines.models.sources import Folder
from engines.types.roles import ROLES
from engines.worker.backends.piper.vits import Vits
from tests.support import wait_until

# Shaped like a voice of several speakers, of which the Hub's small ones have none. It hums at its speaker's number.
HUM = """
<ir_version: 9, opset_import: ["": 17]>
hum (int64[1, n] input, int64[1] input_lengths, float[3] scales, int64[1] sid) => (float[1, 1, m] output) {
    zero = Constant <value_int = 0> ()
    axis = Constant <value_ints = [0]> ()
    kernel = Constant <value = float[1, 1, 4] {0.1, 0.1, 0.1, 0.1}> ()
    zeros = Mul(input, zero)
    levels = Add(zeros, sid)
    floats = Cast <to = 1> (levels)
    frames = Unsqueeze(floats, axis)
    output = ConvTranspose <strides = [4]> (frames, kernel)
}"""
HUM_CONFIG = {
    "num_symbols": 256,
    "num_speakers": 3,
    "speaker_id_map": {"ann": 0, "bo": 1, "cy": 2},
    "audio": {"sample_rate": 16000},
    "espeak": {"voice": "de"},
    "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
}


def sounds_of(stream):
    return [event for event in stream if isinstance(event, Sound)]


def voices(*names, **settings):
    return closing(Quartet(Settings(chat=(), vision=None, speech=None, voice=tuple(map(str, names)), **settings)))


def test_a_text_is_spoken_while_it_is_written(quartet):
    pieces = ["Here it ", "is. Run", " this:\n```\nls\n", "```"]
    narration = quartet.voice.narrate()
    events = iter(narration)
    narration.write(pieces[0])
    narration.write(pieces[1])
    first = next(event for event in events if isinstance(event, Sound))
    assert first.pcm
    narration.write(pieces[2])
    narration.write(pieces[3])
    narration.finish()
    sounds = [first, *sounds_of(events)]
    assert "".join(sound.text for sound in sounds) == "".join(pieces)
    assert [sound.start for sound in sounds[1:]] == [sound.end for sound in sounds[:-1]]
    assert [sound.pcm for sound in sounds if "ls" in sound.text] == [b""]


def test_cancelling_a_narration_ends_its_job(quartet):
    with quartet.voice.narrate(visitor="a") as narration:
        narration.write("This goes on and on. " * 5000)
        wait_until(lambda: any(isinstance(event, Sound) for event in narration.take()))
    wait_until(lambda: not quartet.pool.find(None, "voice").visitors)


def test_the_vocoders_chunks_join_without_a_seam(quartet):
    files = resolve(quartet.pool.find(None, "voice").spec, lambda _: None)
    with closing(Vits(files, PiperConfig.from_dict(json.loads(files.side_files["config"].read_bytes())))) as vits:
        frames = vits.encode([1, 0, *[14, 0, 25, 0] * 8, 2], 0)
        chunks = [samples for samples, _ in vits.vocode(frames)]
        whole = vits._vocoder.run("output", {vits._frames: frames}).ravel()
    assert len(chunks) > 1
    assert np.abs(whole).max() > 0.05
    np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-4)


def test_a_folders_voice_with_several_speakers_beside_a_damaged_one(tmp_path):
    onnx.save(onnx.parser.parse_model(HUM), tmp_path / "hum.onnx")
    (tmp_path / "torn.onnx").write_text("no graph")
    (tmp_path / "config.json").write_text(json.dumps(HUM_CONFIG), encoding="utf-8-sig")
    hum = str(tmp_path / "hum.onnx")
    options = {hum: ModelSettings(speaker="bo")}
    with voices(
        hum, tmp_path / "torn.onnx", models=options, cache_dir=tmp_path / "cache", limits=Limits(spoken_minutes=1)
    ) as quartet:

        def level(voice):
            pcm = b"".join(sound.pcm for sound in sounds_of(quartet.voice.speak("Guten Morgen,", voice=voice)))
            return round(10 * np.median(np.frombuffer(pcm, np.int16)) / 2**15)

        assert quartet.voice.names == ("hum", "torn")
        assert [model.pid for model in quartet.pool.models] == [None, None]
        assert [level(voice) for voice in (None, "alloy", "hum#cy", "#0")] == [1, 1, 2, 0]
        with pytest.raises(BadInput, match=r"no speaker 'di'.*ann, bo, cy"):
            level("#di")
        with pytest.raises(TooLarge, match="spoken_minutes"):
            sounds_of(quartet.voice.speak("Ja. " * 400))
        with pytest.raises(TooLarge, match="spoken_minutes"):  # before any sound
            next(each for each in quartet.voice.speak("Es sind 777777. " * 120) if isinstance(each, Sound))
        with pytest.raises(Unavailable, match="damaged"):
            level("torn")


def test_one_voice_of_a_repository_is_chosen_and_never_guessed(tmp_path):
    for file in ("a/en-amy-low.onnx", "a/en-amy-low.onnx.json", "b/en-bo-low.onnx"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()

    def files(path, name):
        return select(Folder(tmp_path), path, name, "voice", None).all_files

    amy = ["a/en-amy-low.onnx", "a/en-amy-low.onnx.json"]
    assert files(None, "en-amy-low") == files("a", None) == files(amy[0], None) == amy
    for name, cause in {None: "several voices", "en-amy": "such as en-amy-low", "en-bo-low": "json is missing"}.items():
        with pytest.raises(Unavailable, match=cause):
            files(None, name)


def test_without_the_extra_there_is_no_voice_and_a_way_to_add_it(monkeypatch):
    monkeypatch.setitem(ROLES["voice"].extra, "no_such_module", "absent")
    with voices(*Settings.voice) as quartet:
        assert quartet.voice.names == ()
        with pytest.raises(UnknownModel, match="pip install piper-tts"):
            quartet.voice.speak("Hello")
        finding = _model(quartet.pool.find(None, "voice"))
        assert ("pip install piper-tts" in finding.value, finding.problem) == (True, "")
