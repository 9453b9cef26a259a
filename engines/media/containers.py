"""Opening audio and video containers with FFmpeg, and choosing among their audio tracks."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import av
import soundfile
from av.container import InputContainer

from engines.types.errors import BadInput
from engines.types.transcription import AudioTrack

# Containers that hold their own data. FFmpeg's playlist formats would open whatever path or URL a file names.
CONTAINERS = "wav,w64,aiff,caf,au,flac,mp3,aac,ogg,mov,matroska,avi,asf,flv,mpeg,mpegts,amr,ac3,eac3,wv,ape"
_OPTIONS = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
_UNKNOWN_FORMAT = "The file is corrupt, or is not audio or video in a known format."
_UNRECOGNISED = 1  # libsndfile's code


def open_audio(audio: Path | bytes) -> BinaryIO:
    """A file without a name, so that decoders go by its content."""
    try:
        return io.BytesIO(audio) if isinstance(audio, bytes) else os.fdopen(os.open(audio, os.O_RDONLY), "rb")
    except OSError as error:
        raise BadInput(f"The recording cannot be read: {error.strerror}.") from None


@contextmanager
def open_container(audio: Path | bytes) -> Iterator[InputContainer]:
    """A container with at least one audio track."""
    with open_audio(audio) as file:
        try:
            container = av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
        except (av.FFmpegError, OSError):
            raise BadInput(_UNKNOWN_FORMAT) from None
        with container:
            if not container.streams.audio:
                raise BadInput("The file has no audio track.")
            yield container


class _Start(io.BytesIO):
    """The first bytes of a file. It notes whether a reader has looked for more."""

    fell_short = False

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self.fell_short |= len(data) != size
        return data

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        self.fell_short |= whence == os.SEEK_END
        return super().seek(position, whence)


def check_recording_start(start: bytes) -> None:
    """Refuse a file by its first megabytes, where the rest could not change the verdict. An index may come last."""
    file = _Start(start)
    with suppress(av.FFmpegError, OSError):
        av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace").close()
        return
    try:
        soundfile.info(io.BytesIO(start))
    except soundfile.LibsndfileError as error:
        if error.code == _UNRECOGNISED and not file.fell_short:
            raise BadInput(_UNKNOWN_FORMAT) from None


def chosen_track(container: InputContainer, number: int | None) -> av.AudioStream:
    """The audio track with this number, from 1. With none, the one that FFmpeg's player would take."""
    tracks = container.streams.audio
    if number is None:
        best = container.streams.best("audio")
        return best if isinstance(best, av.AudioStream) else tracks[0]
    if not 1 <= number <= len(tracks):
        raise BadInput(f"There is no audio track {number}: the file has {len(tracks)}.")
    return tracks[number - 1]


def audio_tracks(audio: Path | bytes) -> list[AudioTrack]:
    with open_container(audio) as container:
        default = chosen_track(container, None)
        return [_described(number, stream, default) for number, stream in enumerate(container.streams.audio, 1)]


def _described(number: int, stream: av.AudioStream, default: av.AudioStream) -> AudioTrack:
    return AudioTrack(
        number,
        channels=stream.channels if stream.codec_context else 0,
        language="" if stream.language in (None, "und") else str(stream.language),
        title=stream.metadata.get("title") or stream.metadata.get("name", ""),
        default=stream.index == default.index,
    )
