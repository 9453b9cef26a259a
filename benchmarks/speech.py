"""whisper-base against faster-whisper and plain whisper.cpp."""

import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jiwer
import numpy as np
from whisper_normalizer.english import EnglishTextNormalizer

from benchmarks.client import transcribe
from benchmarks.harness import PEER_PYTHON, Figures, Options, compare, peer, quartet, service
from benchmarks.materials import exported, files_of, manifest, samples_of
from engines.media.audio import RATE, wav_bytes
from engines.types.catalogue import DEFAULT_SPEECH

SHORT_SECONDS, GAP_SECONDS = 6, 0.5
Engine = Callable[[str, str | None], str]  # a path and a language, to text


@dataclass(frozen=True)
class Clip:
    path: str
    seconds: float
    text: str


def clips_of(options: Options, folder: Path) -> tuple[list[Clip], Clip]:
    """The English utterances as 16 kHz WAV files, and all of them joined."""
    rows = [row for row in manifest(options, "speech") if row["language"] == "en" and "jfk" not in row["file"]]
    sounds = [samples_of(Path(row["path"])) for row in rows]
    sounds.append(np.concatenate([np.pad(sound, (0, int(GAP_SECONDS * RATE))) for sound in sounds]))
    texts = [row["transcript"] for row in rows]
    clips = []
    for number, (sound, text) in enumerate(zip(sounds, [*texts, " ".join(texts)], strict=True)):
        (path := folder / f"{number}.wav").write_bytes(wav_bytes(sound))
        clips.append(Clip(str(path), len(sound) / RATE, text))
    return clips[:-1], clips[-1]


def measure(engine: Engine, clips: Sequence[Clip], language: str | None) -> Figures:
    began = time.perf_counter()
    texts = [engine(clip.path, language) for clip in clips]
    seconds, plain = time.perf_counter() - began, EnglishTextNormalizer()
    speed = {"s per clip": seconds / len(clips)} if len(clips) > 1 else {"x real time": clips[0].seconds / seconds}
    return speed | {"WER, %": 100 * jiwer.wer([plain(clip.text) for clip in clips], [*map(plain, texts)])}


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


def run(options: Options) -> None:
    converter = [PEER_PYTHON.with_name("ct2-transformers-converter"), "--force", "--copy_files", "tokenizer.json"]
    ct2 = exported(
        DEFAULT_SPEECH, "ct2", lambda source, target: [*converter, "--model", source, "--output_dir", target]
    )
    ggml = files_of(f"{DEFAULT_SPEECH}:F16", "speech").weights[0]
    with (
        tempfile.TemporaryDirectory() as folder,
        service(quartet(options.threads, speech=DEFAULT_SPEECH)) as ours,
        peer("faster.py", ct2, options.threads) as faster,
        peer("whisper_cpp.py", ggml, options.threads, python=Path(sys.executable)) as plain,
    ):
        clips, joined = clips_of(options, Path(folder))
        engines: dict[str, Engine] = {
            "Quartet": partial(transcribe, ours.url),
            "faster-whisper": lambda path, language: faster({"audio": path, "language": language}),
        }
        slow: dict[str, Engine] = {
            "whisper.cpp f16": lambda path, language: plain({"audio": path, "language": language})
        }
        batched: dict[str, Engine] = {
            "faster-whisper, batched": lambda path, language: faster(
                {"audio": path, "language": language, "batched": 1}
            )
        }

        def table(title: str, who: dict[str, Engine], what: list[Clip], language: str | None, rounds: int) -> None:
            contenders = {name: partial(measure, engine, what, language) for name, engine in who.items()}
            compare(title, contenders, rounds, "faster-whisper")

        for engine in (engines | slow).values():
            engine(clips[0].path, "en")
        short = [clip for clip in clips if clip.seconds <= SHORT_SECONDS]
        table(f"{len(short)} clips of up to {SHORT_SECONDS} s", engines, short, "en", options.rounds)
        table("The same, detecting the language", engines, short, None, 1)
        table(f"All {len(clips)} clips", engines | slow, clips, "en", 1)
        table(f"The clips joined, {joined.seconds:.0f} s", engines, [joined], "en", options.rounds)
        table("The same, for the other peers", engines | batched | slow, [joined], "en", 1)
        compare("Cue starts", {"Quartet": partial(cue_starts, ours.url, clips, Path(folder))}, 1, "Quartet")
