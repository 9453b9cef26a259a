"""whisper-base against faster-whisper, plain and batched, and against OpenVINO."""

import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.answers import english_clips, word_error_rate
from benchmarks.client import transcribe
from benchmarks.harness import (
    OPENVINO_PYTHON,
    PEER_PYTHON,
    Figures,
    Options,
    Peer,
    compare,
    compare_memory,
    peer,
    quartet,
    service,
)
from benchmarks.materials import EXAMPLES, exported, for_openvino, samples_of
from engines.media.audio import RATE, wav_bytes
from engines.types.catalogue import DEFAULT_SPEECH

SHORT_SECONDS = 6
GAP_SECONDS = 0.5
PLAIN = "faster-whisper"
BATCHED = "faster-whisper, batched"
OPENVINO = "OpenVINO GenAI"
SYNTHESISED = ("speech.wav", *["speech-meeting.mp3"] * 4)  # for want of --data
Engine = Callable[[str], str]  # from the path of English speech to its text


@dataclass(frozen=True)
class Clip:
    path: str
    seconds: float
    text: str  # empty where there is no transcript to score against


def clips_of(options: Options, folder: Path) -> tuple[list[Clip], Clip]:
    """The English utterances as 16 kHz WAV files, and all of them joined."""
    if options.data:
        sources = [(Path(row["path"]), row["transcript"]) for row in english_clips(options)]
    else:
        sources = [(EXAMPLES / file, "") for file in SYNTHESISED]
    sounds = [samples_of(path) for path, _ in sources]
    texts = [text for _, text in sources]
    sounds.append(np.concatenate([np.pad(sound, (0, int(GAP_SECONDS * RATE))) for sound in sounds]))
    texts.append(" ".join(texts).strip())
    clips = []
    for number, (sound, text) in enumerate(zip(sounds, texts, strict=True)):
        path = folder / f"{number}.wav"
        path.write_bytes(wav_bytes(sound))
        clips.append(Clip(str(path), len(sound) / RATE, text))
    return clips[:-1], clips[-1]


def measure(engine: Engine, clips: Sequence[Clip]) -> Figures:
    began = time.perf_counter()
    texts = [engine(clip.path) for clip in clips]
    seconds = time.perf_counter() - began
    figures = {"x real time": sum(clip.seconds for clip in clips) / seconds, "s each": seconds / len(clips)}
    if all(clip.text for clip in clips):
        figures["WER, %"] = 100 * word_error_rate([clip.text for clip in clips], texts)
    return figures


def through(process: Peer, path: str) -> str:
    return process({"audio": path, "language": "en"})


def cue_starts(url: str, clips: Sequence[Clip], folder: Path) -> Figures:
    """With pauses that no cue spans, each clip must begin one. Its sound starts at a tenth of its peak loudness."""
    sounds = [np.pad(samples_of(Path(clip.path)), (2 * RATE, 0)) for clip in clips]
    (path := folder / "spaced.wav").write_bytes(wav_bytes(np.concatenate(sounds)))
    times = re.findall(r"(\d+):(\d+):([\d.]+) -->", transcribe(url, str(path), shape="vtt"))
    starts, errors, offset = np.array(times, float) @ (3600, 60, 1), [], 0
    for sound in sounds:
        loudness = np.convolve(np.abs(sound), np.ones(RATE // 50), "same")
        errors.append(np.abs(starts - (offset + (loudness > loudness.max() / 10).argmax()) / RATE).min())
        offset += len(sound)
    return {"median error, s": np.median(errors), f"within 0.5 s, of {len(clips)}": sum(each <= 0.5 for each in errors)}


def ctranslate2_whisper() -> Path:
    converter = [PEER_PYTHON.with_name("ct2-transformers-converter"), "--force", "--copy_files", "tokenizer.json"]
    return exported(
        DEFAULT_SPEECH, "ct2", lambda source, target: [*converter, "--model", source, "--output_dir", target]
    )


def run(options: Options) -> None:
    ct2 = ctranslate2_whisper()
    export = for_openvino(DEFAULT_SPEECH, "automatic-speech-recognition-with-past")
    with (
        tempfile.TemporaryDirectory() as folder,
        service(quartet(options.threads, speech=DEFAULT_SPEECH)) as ours,
        peer("faster.py", ct2, options.threads, "plain") as plain,
        peer("faster.py", ct2, options.threads, "batched") as batched,
        peer("openvino_speech.py", export, options.threads, python=OPENVINO_PYTHON) as openvino,
    ):
        clips, joined = clips_of(options, Path(folder))
        engines: dict[str, Engine] = {
            "Quartet": partial(transcribe, ours.url),
            PLAIN: partial(through, plain),
            BATCHED: partial(through, batched),
            OPENVINO: partial(through, openvino),
        }

        def table(title: str, what: list[Clip], rounds: int) -> None:
            # A clip that fits one window leaves nothing to batch.
            peers = [PLAIN, BATCHED, OPENVINO] if what == [joined] else [PLAIN, OPENVINO]
            contenders = {name: partial(measure, engines[name], what) for name in ["Quartet", *peers]}
            compare(title, contenders, rounds, PLAIN, peers)

        for engine in engines.values():
            engine(clips[0].path)
        short = [clip for clip in clips if clip.seconds <= SHORT_SECONDS]
        table(f"Clips of up to {SHORT_SECONDS} s ({len(short)})", short, options.rounds)
        table(f"The clips joined, {joined.seconds:.0f} s", [joined], options.rounds)
        compare_memory({"Quartet": ours, PLAIN: plain, BATCHED: batched, OPENVINO: openvino}, PLAIN)
        if options.data:
            compare("Cue starts", {"Quartet": partial(cue_starts, ours.url, clips, Path(folder))}, 1, "Quartet")
