"""Speech as a file that is sent while it is being made."""

import io
from typing import Literal, NamedTuple

import av
import numpy as np

from engines.types.voice import Sound

SoundFormat = Literal["mp3", "opus", "aac", "flac", "wav", "pcm"]

BIT_RATE = 64_000


class _Format(NamedTuple):
    media_type: str
    container: str  # FFmpeg's name
    codec: str


_FORMATS: dict[SoundFormat, _Format] = {
    "mp3": _Format("audio/mpeg", "mp3", "libmp3lame"),
    "opus": _Format("audio/ogg", "ogg", "libopus"),
    "aac": _Format("audio/aac", "adts", "aac"),
    "flac": _Format("audio/flac", "flac", "flac"),
    "wav": _Format("audio/wav", "wav", "pcm_s16le"),
    "pcm": _Format("audio/pcm", "s16le", "pcm_s16le"),
}


class _Pipe(io.BytesIO):
    """It cannot seek, so FFmpeg never goes back to what has been sent."""

    def seekable(self) -> bool:
        return False


class SoundEncoder:
    """What `add` and then `finish` return adds up to one file.

    FLAC comes whole at the end, since libsndfile cannot read one whose header gives no length.
    """

    def __init__(self, name: SoundFormat) -> None:
        self.media_type, container, codec = _FORMATS[name]
        self._buffer = io.BytesIO() if name == "flac" else _Pipe()
        # Ogg would otherwise hold back a second of sound. The unit is microseconds.
        options = {"flush_packets": "1"} | ({"page_duration": "100000"} if container == "ogg" else {})
        self._file = av.open(self._buffer, "w", container, container_options=options)
        stream = self._file.add_stream(codec, Sound.RATE, layout="mono", bit_rate=BIT_RATE)
        assert isinstance(stream, av.AudioStream)
        self._stream = stream
        self._samples = 0

    @property
    def seconds(self) -> float:
        return self._samples / Sound.RATE

    def add(self, pcm: bytes) -> bytes:
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, np.int16)[None], "s16", "mono")
        frame.sample_rate = Sound.RATE
        frame.pts = self._samples
        self._samples += frame.samples
        self._file.mux(self._stream.encode(frame))
        return b"" if self._buffer.seekable() else self._take()

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._take()

    def _take(self) -> bytes:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return data
