"""Who said what, on conversations joined from read clips. QUARTET_SPEAKERS names the model."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Figures, Options, compare
from benchmarks.materials import manifest, samples_of
from engines import Quartet, Segment, Settings, SpeechOptions, Transcript
from engines.media.audio import RATE, wav_bytes
from engines.types.catalogue import DEFAULT_SPEAKERS

# The thresholds were chosen on the first voices, and the figures are for the second.
TUNING_VOICES = ("1089", "1688", "1998", "2033", "2412", "LJ001")
REPORTED_VOICES = ("1995", "2414", "2609", "3005", "3080", "3331", "367", "533")
CONVERSATIONS = 21
TIMED = 6
STEP = RATE // 50  # samples that get one label


@dataclass(frozen=True)
class Conversation:
    audio: bytes
    truth: NDArray[np.intp]  # for each step: the speaker's number, or -1 where nobody speaks
    count: int


def conversations(options: Options, voices: Sequence[str], count: int) -> list[Conversation]:
    """Two, three and four voices by turns. Each says one to three of its clips, with 0 to 0.6 s added between them."""
    rows = manifest(options, "speech")
    clips = {
        name: [samples_of(Path(row["path"])) for row in rows if row["file"].startswith(f"{name}-")] for name in voices
    }
    random = np.random.default_rng(0)
    made = []
    for number in range(count):
        present = random.choice(voices, 2 + number % 3, replace=False)
        said = [
            (speaker, clips[name][place])
            for speaker, name in enumerate(present)
            for place in random.permutation(len(clips[name]))[: random.integers(1, 4)]
        ]
        sounds = []
        truth = []
        for place in random.permutation(len(said)):
            speaker, clip = said[place]
            sounds.append(np.pad(clip, (0, -len(clip) % STEP + STEP * random.integers(31))))
            levels = sounds[-1].reshape(-1, STEP).std(axis=1)
            truth.append(np.where(levels > levels.max() / 20, speaker, -1))
        made.append(Conversation(wav_bytes(np.concatenate(sounds)), np.concatenate(truth), len(present)))
    return made


def right_steps(conversation: Conversation, segments: Sequence[Segment]) -> int:
    """With the best pairing of labels and voices. Speech outside every segment counts as wrong."""
    names = sorted({segment.speaker or "" for segment in segments})
    overlap = np.zeros((max(len(names), conversation.count), conversation.count), int)
    for segment in segments:
        truth = conversation.truth[round(segment.start * RATE / STEP) : round(segment.end * RATE / STEP)]
        overlap[names.index(segment.speaker or "")] += np.bincount(truth[truth >= 0], minlength=conversation.count)
    pairings = permutations(range(len(overlap)), conversation.count)
    return max(int(overlap[list(labels), range(conversation.count)].sum()) for labels in pairings)


def accuracy(made: Sequence[Conversation], results: Sequence[Sequence[Segment]]) -> Figures:
    pairs = list(zip(made, results, strict=True))
    right = sum(right_steps(conversation, segments) for conversation, segments in pairs)
    counted = sum(len({each.speaker for each in segments}) == conversation.count for conversation, segments in pairs)
    spoken = sum(int((conversation.truth >= 0).sum()) for conversation in made)
    return {"right speaker, % of speech": 100 * right / spoken, "right count, %": 100 * counted / len(made)}


def run(options: Options) -> None:
    made = conversations(options, REPORTED_VOICES, CONVERSATIONS)
    model = os.environ.get("QUARTET_SPEAKERS", DEFAULT_SPEAKERS)
    with Quartet(Settings(chat=(), vision=None, speakers=model, threads=options.threads)) as quartet:
        speech = quartet.speech
        quartet.pool.find(None, "speakers").describe()
        plain = [Transcript().add(speech.transcribe(each.audio)) for each in made]

        def labelled(*, count_given: bool) -> Figures:
            results = []
            for each, transcript in zip(made, plain, strict=True):
                asked = SpeechOptions(speaker_count=each.count if count_given else None)
                results.append(Transcript().add(speech.diarize(each.audio, transcript, asked)).segments)
            return accuracy(made, results)

        def timed(*, diarize: bool) -> Figures:
            began = time.perf_counter()
            for each in made[:TIMED]:
                Transcript().add(speech.transcribe(each.audio, SpeechOptions(diarize=diarize)))
            return {"s": time.perf_counter() - began}

        counts = {"count found": lambda: labelled(count_given=False), "count given": lambda: labelled(count_given=True)}
        compare(f"{CONVERSATIONS} conversations", counts, 1, "count found")
        times = {"with speakers": lambda: timed(diarize=True), "without": lambda: timed(diarize=False)}
        compare(f"The first {TIMED}", times, options.rounds, "without")
