"""Any recording as a stream of blocks at 16 kHz, on its container's clock. And writing WAV."""

import io
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import soundfile

from engines.media.decoding import Damage, DecodedTrack, decode, mixed
from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.types.transcription import DAMAGED, Notice, add_notice

RATE = 16_000
BLOCK = 4 * RATE

# All in seconds.
JITTER = 0.15  # timestamps stray this far in recordings that lack nothing, such as a browser's
SPLICE = 10.0  # a longer jump in a broadcast's clock is where two pieces were joined


@dataclass(frozen=True, eq=False)
class Block:
    """Up to 4 s of a recording, with its channels apart."""

    channels: Floats  # [channels, samples]
    names: tuple[str, ...] = ()  # FFmpeg's, such as FL and FR


@dataclass(frozen=True)
class _Gap:
    seconds: float


class Recording:
    """One audio track of a file, to be read once. Where the container has no sound for it, it holds silence."""

    def __init__(self, audio: Path | bytes, limits: Limits, track: int | None = None) -> None:
        self._audio = audio
        self._limits = limits
        self._track = track
        self.duration: float | None = None  # what the file declares, if it does
        self.position = 0.0  # seconds that have been read
        self.notices: list[Notice] = []  # of what has been left out so far

    def blocks(self) -> Iterator[Floats]:
        """The samples, mixed to one channel."""
        for block in self.unmixed():
            yield mixed(block.channels, block.names)

    def unmixed(self) -> Generator[Block, None, None]:
        with ExitStack() as stack:
            track = decode(self._audio, self._track, self._limits.audio_hours * 3600, stack)
            self.duration = track.duration
            self._check_length(self.duration or 0)
            if self._track is None and track.track_count > 1:
                text = f"The file has {track.track_count} audio tracks, and only track {track.number} was heard."
                self.notices.append(Notice(text))
            for block in _resampled(self._on_clock(track)):
                self.position += block.channels.shape[1] / RATE
                self._check_length(self.position)
                yield block
        if not self.position:
            damaged = any(notice.text == DAMAGED for notice in self.notices)
            raise BadInput("The file's audio is corrupt." if damaged else "The recording is empty.")

    def _on_clock(self, track: DecodedTrack) -> Iterator[av.AudioFrame | _Gap]:
        """The frames, with gaps between them such that each comes when a player would play it."""
        elapsed = 0.0
        origin = track.origin  # the timestamp of 0 s, which moves at a splice
        damaged = False
        for frame in track.frames:
            if isinstance(frame, Damage):
                damaged = True
                continue
            length = frame.samples / frame.sample_rate
            gap = 0.0 if frame.time is None else frame.time - origin - elapsed
            if _is_splice(gap, elapsed, track):
                origin += gap
                gap = 0.0
            if damaged or (gap > JITTER and track.gapless):
                self._note_damage(elapsed, elapsed + max(0, gap))
                damaged = False
            if gap > JITTER:
                self._check_length(elapsed + gap)
                elapsed += gap
                yield _Gap(gap)
            elif gap < -JITTER and length < JITTER:  # the sound card's clock has run ahead of the container's
                continue
            elapsed += length
            yield frame
        if damaged:
            self._note_damage(elapsed, max(elapsed, track.duration or 0))

    def _note_damage(self, start: float, end: float) -> None:
        add_notice(self.notices, Notice(DAMAGED, round(start, 3), round(end, 3)))

    def _check_length(self, seconds: float) -> None:
        self._limits.check("audio_hours", seconds / 3600, "The recording lasts {} hours")


def wav_bytes(samples: Floats) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, "PCM_16", format="WAV")
    return buffer.getvalue()


def append_to_wav(path: Path, samples: Floats) -> None:
    if not path.exists() or not path.stat().st_size:
        path.write_bytes(wav_bytes(samples))
        return
    with soundfile.SoundFile(path, "r+") as file:
        file.seek(0, soundfile.SEEK_END)
        file.write(samples)


def _is_splice(gap: float, elapsed: float, track: DecodedTrack) -> bool:
    """Whether a timestamp starts a new count, as in joined files, instead of marking a pause."""
    goes_back = gap < -2 * JITTER
    leaves_the_file = track.duration is not None and elapsed + gap > track.duration
    jumps = track.clock_may_jump and elapsed > 0
    return goes_back or (gap > SPLICE and (jumps or leaves_the_file))


def _resampled(parts: Iterable[av.AudioFrame | _Gap]) -> Iterator[Block]:
    # Joined files change their rate or channels part-way, and a resampler takes only one kind of frame.
    for _, run in groupby(parts, _kind):
        resampler = av.AudioResampler("flt", rate=RATE, frame_size=BLOCK)
        try:
            for part in run:
                if isinstance(part, _Gap):
                    yield from _silence(round(part.seconds * RATE))
                else:
                    part.pts = None
                    yield from map(_block, resampler.resample(part))
            yield from map(_block, resampler.resample(None))
        except av.FFmpegError:
            raise BadInput("The file's audio has too many channels, or an unusable sample rate.") from None


def _kind(part: av.AudioFrame | _Gap) -> tuple[str, str, int] | None:
    return None if isinstance(part, _Gap) else (part.format.name, part.layout.name, part.sample_rate)


def _silence(samples: int) -> Iterator[Block]:
    for start in range(0, samples, BLOCK):
        yield Block(np.zeros((1, min(BLOCK, samples - start)), np.float32))


def _block(frame: av.AudioFrame) -> Block:
    samples = np.nan_to_num(frame.to_ndarray().astype(np.float32), posinf=0, neginf=0)
    return Block(samples.reshape(frame.samples, -1).T, tuple(channel.name for channel in frame.layout.channels))
