"""Any recording as a stream of mono blocks at 16 kHz."""

import io
import os
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soundfile
from av.container import InputContainer

from engines.media.containers import chosen_track
from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.messages import Floats

RATE = 16_000
BLOCK = 4 * RATE

# Containers that hold their own data. FFmpeg's playlist formats would open whatever path or URL a file names.
CONTAINERS = "wav,w64,aiff,caf,au,flac,mp3,aac,ogg,mov,matroska,avi,asf,flv,mpeg,mpegts,amr,ac3,eac3,wv,ape"
_OPTIONS = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}


class Recording:
    """`duration` is what the file declares, if it does. `position` is how far it has been read, in seconds."""

    def __init__(self, audio: Path | bytes, limits: Limits, track: int | None = None) -> None:
        self._track = track
        self._audio, self._limits = audio, limits
        self.duration: float | None = None
        self.position = 0.0
        self.damaged = False

    def blocks(self) -> Iterator[Floats]:
        with open_audio(self._audio) as file:
            try:
                container = av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
            except (av.FFmpegError, OSError):
                raise BadInput("The file is corrupt, or is not audio or video in a known format.") from None
            with container:
                if not container.streams.audio:
                    raise BadInput("The file has no audio track.")
                self.duration = self._declared(container)
                self._check_length(self.duration or 0)
                for block in _resampled(self._frames(container)):
                    self.position += len(block) / RATE
                    self._check_length(self.position)
                    yield block
        if not self.position:
            raise BadInput("The file's audio is corrupt." if self.damaged else "The recording is empty.")

    def _declared(self, container: InputContainer) -> float | None:
        """A bare MP3 or AAC stream's is a guess from its first packets. Before it causes a refusal, all are counted."""
        seconds, most = (container.duration or 0) / av.time_base, self._limits.audio_hours * 3600
        if seconds > most and container.format.name in ("mp3", "aac"):
            with open_audio(self._audio) as file, av.open(file, "r", container_options=_OPTIONS) as again:
                lengths = (float((each.duration or 0) * (each.time_base or 0)) for each in again.demux(audio=0))
                for seconds in accumulate(lengths):
                    if seconds > most:
                        break
        return seconds or None

    def _frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        """A damaged packet is skipped, and a damaged container ends the recording there."""
        try:
            for packet in container.demux(chosen_track(container, self._track)):
                try:
                    yield from (frame for frame in packet.decode() if isinstance(frame, av.AudioFrame))
                except av.FFmpegError:
                    self.damaged = True
        except (av.FFmpegError, OSError):
            self.damaged = True

    def _check_length(self, seconds: float) -> None:
        self._limits.check("audio_hours", seconds / 3600, "The recording lasts {} hours")


def open_audio(audio: Path | bytes) -> BinaryIO:
    """A file without a name, so that FFmpeg goes by its content."""
    try:
        return io.BytesIO(audio) if isinstance(audio, bytes) else os.fdopen(os.open(audio, os.O_RDONLY), "rb")
    except OSError as error:
        raise BadInput(f"The recording cannot be read: {error.strerror}.") from None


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


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[Floats]:
    resampler, kind = av.AudioResampler(), None
    for frame in frames:
        # Joined files change their rate or channels part-way, and a resampler takes only one kind.
        if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from map(_mono, resampler.resample(None))
            resampler = av.AudioResampler("flt", rate=RATE, frame_size=BLOCK)
        frame.pts = None
        yield from map(_mono, resampler.resample(frame))
    yield from map(_mono, resampler.resample(None))


def _mono(frame: av.AudioFrame) -> Floats:
    samples = np.nan_to_num(frame.to_ndarray().astype(np.float32), posinf=0, neginf=0)
    channels = samples.reshape(frame.samples, -1).T
    mixed: Floats = channels.mean(axis=0)
    loudest: Floats = channels[channels.std(axis=1).argmax()]
    # Channels wired in opposite phase cancel each other.
    return mixed if mixed.std() > 0.25 * loudest.std() else loudest
