"""A recording in a form that browsers play, on the same clock as its transcript."""

import heapq
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
import soundfile
from av.container import InputContainer

from engines.media.audio import JITTER, RATE, Recording
from engines.media.containers import chosen_track, open_container
from engines.types.errors import BadInput, Unavailable
from engines.types.limits import Limits
from engines.types.messages import Floats

# What browsers play. Containers go by FFmpeg's first name for them.
BROWSER_AUDIO = {
    "wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"},
    "flac": {"flac"},
    "mp3": {"mp3"},
    "ogg": {"vorbis", "opus"},
    "mov": {"aac", "mp3"},
    "matroska": {"vorbis", "opus"},
}
BROWSER_VIDEO = {"h264", "vp8", "vp9", "av1"}
MP4_VIDEO = {"h264", "hevc", "vp9", "av1"}  # can be copied into an MP4 file as it is

Packet: TypeAlias = "av.Packet[Any]"


def playable_copy(audio: Path, folder: Path, limits: Limits, track: int | None, cancelled: threading.Event) -> Path:
    """A copy holds the sound as the model hears it. Pictures are copied or left out, since encoding them is slow."""

    def blocks() -> Iterator[Floats]:
        for block in Recording(audio, limits, track).blocks():
            if cancelled.is_set():
                raise Unavailable("The request was stopped.")
            yield np.clip(block, -1, 1)

    with open_container(audio) as container:
        if _plays_as_it_is(container, chosen_track(container, track)):
            return audio
        video = _video_of(container)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            copy = Path(scratch, "copy.mp4")
            if not (video and _write_mp4(copy, container, video, blocks())):
                copy = copy.with_suffix(".flac")
                _write_flac(copy, blocks())
            descriptor, name = tempfile.mkstemp(copy.suffix, "playable-", folder)
            os.close(descriptor)
            return copy.replace(name)


def _plays_as_it_is(container: InputContainer, sound: av.AudioStream) -> bool:
    """A browser cannot choose a track, cannot seek without a duration, and may count from the first timestamp."""
    codecs = BROWSER_AUDIO.get(container.format.name.partition(",")[0], set())
    video = _video_of(container)
    return (
        _codec(sound) in codecs
        and (video is None or _codec(video) in BROWSER_VIDEO | MP4_VIDEO)
        and len(container.streams.audio) == 1
        and sound.channels <= 8
        and bool(container.duration)
        and abs(container.start_time or 0) < JITTER * av.time_base
    )


def _video_of(container: InputContainer) -> av.VideoStream | None:
    """An album's cover is a video stream too."""
    moving = (each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic)
    return next(moving, None)


def _codec(stream: av.AudioStream | av.VideoStream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else ""


def _write_flac(path: Path, blocks: Iterable[Floats]) -> None:
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for block in blocks:
            file.write(block)


def _write_mp4(path: Path, source: InputContainer, video: av.VideoStream, blocks: Iterable[Floats]) -> bool:
    """False if the pictures cannot be copied, for their codec or for lack of timestamps."""
    if _codec(video) not in MP4_VIDEO:
        return False
    try:
        with av.open(path, "w", options={"movflags": "faststart"}) as target:
            pictures = _copied(source, video, target.add_stream_from_template(video, opaque=True))
            sound = _encoded(blocks, target.add_stream("aac", RATE, layout="mono"))
            for packet in heapq.merge(pictures, sound, key=_decoding_time):
                target.mux(packet)
    except (av.FFmpegError, BadInput):
        return False
    return True


def _copied(source: InputContainer, video: av.VideoStream, stream: av.VideoStream) -> Iterator[Packet]:
    origin = round(Fraction(source.start_time or 0, av.time_base) / (video.time_base or 1))
    for packet in source.demux(video):
        if not packet.size:
            continue
        if packet.pts is not None:
            packet.pts -= origin
        if packet.dts is not None:
            packet.dts -= origin
        packet.stream = stream
        yield packet


def _encoded(blocks: Iterable[Floats], stream: av.AudioStream) -> Iterator[Packet]:
    position = 0
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block[None]), "fltp", "mono")
        frame.sample_rate = RATE
        frame.time_base = Fraction(1, RATE)
        frame.pts = position
        position += len(block)
        yield from stream.encode(frame)
    yield from stream.encode(None)


def _decoding_time(packet: Packet) -> float:
    return float((packet.dts or 0) * (packet.time_base or 0))
