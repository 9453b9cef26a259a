"""From clauses to words, phonemes, frames and sounds."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import av
import numpy as np
from piper import PiperConfig, PiperVoice

from engines.models.files import ModelFiles
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.errors import BadInput, Unavailable
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.voice import Clause, Sound, Speak, words_within
from engines.worker.backends.piper.english import spell_out
from engines.worker.backends.piper.markdown import plain_words
from engines.worker.backends.piper.vits import Vits

MAX_PHONEMES = 300  # in one pass. Voices are trained on sentences, and attention's memory grows with the square.
SENTENCE_PAUSE = 0.2  # seconds
MOST_LETTERS_PER_SECOND = 40  # more than twice what any voice says
LETTERS_PER_DIGIT = 3  # when it is said


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return VoiceRunner(files, spec)


class VoiceRunner(Runner):
    """A job pauses after each sound, so that others get their turn and Stop takes effect."""

    def __init__(self, files: ModelFiles, spec: WorkerSpec) -> None:
        try:
            self._config = config = PiperConfig.from_dict(json.loads(files.side_files["config"].read_bytes()))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Unavailable("Its JSON file is not the config of a Piper voice.") from None
        # Without a session, which only its own synthesis needs.
        self._phonemizer = PiperVoice(cast(Any, None), config, download_dir=spec.cache_dir / "piper")
        try:
            self._phonemizer.phonemize("1")
        except ImportError as error:
            raise Unavailable(f"Its language needs one of piper-tts's own extras: {error.name} is missing.") from None
        self._speaker = config.default_speaker_id
        try:
            self._speaker = self._speaker_id(spec.options.speaker)
        except BadInput as error:
            raise Unavailable(str(error)) from None
        self._limits = spec.limits
        self._vits = Vits(files, config)
        card = (("Weights", f"{files.size / MEGABYTE:,.0f} MB"), ("Speakers", str(config.num_speakers)))
        self.info = ModelInfo("ONNX Runtime", card=card)

    def run(self, job: Job) -> JobSteps:
        request = job.request
        assert isinstance(request, Speak)
        speaker = self._speaker_id(request.speaker)
        text = "".join(map(self._words, request.clauses))
        letters = sum(map(str.isalpha, text)) + LETTERS_PER_DIGIT * sum(map(str.isdigit, text))
        self._check_length(letters / MOST_LETTERS_PER_SECOND / request.speed)
        seconds = 0.0
        for clause in request.clauses:
            for sound in self._sounds(clause, speaker, request.speed):
                seconds += sound.seconds
                self._check_length(seconds)
                yield sound
                yield None

    def close(self) -> None:
        self._vits.close()

    def _check_length(self, seconds: float) -> None:
        self._limits.check("spoken_minutes", seconds / 60, "The speech lasts at least {} minutes")

    def _words(self, clause: Clause) -> str:
        words = plain_words(clause)
        return spell_out(words) if self._config.espeak_voice.partition("-")[0] == "en" else words

    def _sounds(self, clause: Clause, speaker: int, speed: float) -> Iterator[Sound]:
        output = _Output(self._config.sample_rate, speed)
        said = 0  # characters of the clause
        for samples, fraction in self._samples(clause, speaker):
            if pcm := output.add(samples):
                reached = words_within(clause.text, fraction)
                yield Sound(pcm, clause.text[said:reached], clause.start + said)
                said = reached
        yield Sound(output.add(None), clause.text[said:], clause.start + said)

    def _samples(self, clause: Clause, speaker: int) -> Iterator[tuple[Floats, float]]:
        """Each chunk comes with the fraction of the clause that is then said."""
        words = self._words(clause)
        sentences = self._phonemizer.phonemize(words) if words else []
        passes = [part for sentence in sentences for part in _short_parts(sentence)]
        total = sum(map(len, passes))
        done = 0
        for phonemes in passes:
            with heartbeat.forward_pass(len(phonemes)):
                frames = self._vits.encode(self._phonemizer.phonemes_to_ids(phonemes), speaker)
            for samples, fraction in self._vits.vocode(frames):
                yield samples, (done + fraction * len(phonemes)) / total
            done += len(phonemes)
            if phonemes[-1] in (".", "!", "?"):
                yield np.zeros(round(SENTENCE_PAUSE * self._config.sample_rate), np.float32), done / total

    def _speaker_id(self, speaker: str | None) -> int:
        if not speaker:
            return self._speaker
        count = self._config.num_speakers
        names = self._config.speaker_id_map
        known = {str(number): number for number in range(count)} | dict(names)
        if speaker in known:
            return known[speaker]
        choices = f"Choose from 0 to {count - 1}, or by name: {', '.join(list(names)[:20])}." if count > 1 else ""
        raise BadInput(f"This voice has no speaker {speaker[:100]!r}. {choices or 'It has only one.'}")


class _Output:
    """Brings a clause's samples to the speed that was asked for, and to the format of a Sound.

    VITS can change its own pace, but gives every phoneme a whole frame, and so falls far short of a high speed.
    """

    def __init__(self, rate: int, speed: float) -> None:
        self._rate = rate
        self._graph = graph = av.filter.Graph()
        tempo = [graph.add("atempo", str(math.sqrt(speed))) for _ in range(2) if speed != 1]  # each takes 0.5 to 2
        graph.link_nodes(
            graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
            *tempo,
            graph.add("aformat", f"sample_fmts=s16:sample_rates={Sound.RATE}"),
            graph.add("abuffersink"),
        ).configure()

    def add(self, samples: Floats | None) -> bytes:
        """None ends the clause, and gives what the filters still hold."""
        frame = None
        if samples is not None:
            if not np.isfinite(samples).all():
                raise Unavailable("The voice gave no usable sound. Its weights may be damaged.")
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = self._rate
        self._graph.push(frame)
        pcm = b""
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                pcm += self._graph.pull().to_ndarray().tobytes()
        return pcm


def _short_parts(phonemes: list[str]) -> Iterator[list[str]]:
    """Cut between words where there are any."""
    while len(phonemes) > MAX_PHONEMES:
        cut = max((place for place in range(1, MAX_PHONEMES) if phonemes[place] == " "), default=MAX_PHONEMES)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    if phonemes:
        yield phonemes
