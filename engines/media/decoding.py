"""One audio track as mono frames: by libsndfile for the formats that it reads whole, and by FFmpeg for the rest."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
import soundfile
from av.container import InputContainer

from engines.media.containers import chosen_track, open_audio, open_container
from engines.types.errors import BadInput
from engines.types.messages import Floats

SURROUND_WEIGHT = 0.15  # of all the other channels together, beside a film's centre channel
CANCELLED = 0.25  # a mix this much weaker than its loudest channel has lost it


def mixed(channels: Floats, names: Sequence[str] = ()) -> Floats:
    """[channels, samples] to [samples]. `names` are FFmpeg's: FC is the centre, and LFE the subwoofer."""
    if len(channels) == 1:
        return np.asarray(channels[0])
    if "FC" not in names:
        return _mean(channels)
    centre: Floats = channels[names.index("FC")]
    others = [place for place, name in enumerate(names) if name not in ("FC", "LFE")]
    if not others:
        return centre
    return centre + np.float32(SURROUND_WEIGHT) * _mean(channels[others])


def _mean(channels: Floats) -> Floats:
    """Channels wired in opposite phase cancel each other, and many idle ones drown the one in use."""
    mean: Floats = channels.mean(axis=0)
    loudest: Floats = channels[channels.std(axis=1).argmax()]
    return mean if mean.std() > CANCELLED * loudest.std() else loudest


# libsndfile stops without a word at the second of two joined Ogg files, and at an MP3's guessed length.
_READ_IN_PART = {"MPEG_LAYER_I", "MPEG_LAYER_II", "MPEG_LAYER_III", "VORBIS", "OPUS"}
_SURROUND = range(3, 9)  # channels; soundfile does not tell which of them is the centre
_UNKNOWN_LENGTH = 2**63 - 1
# Streams that hold no timestamps. FFmpeg counts some up, and miscounts once the sample rate changes.
_CLOCKLESS = {"aac", "mp3", "ac3", "eac3"}
_VALUES_PER_READ = 1 << 17


@dataclass(frozen=True)
class Damage:
    """Stands among the frames for a part that could not be decoded."""


@dataclass(frozen=True)
class DecodedTrack:
    """What a file's header says of an audio track, and its frames, which are decoded as they are taken."""

    frames: Iterator[av.AudioFrame | Damage]
    duration: float | None  # of the whole file, if it declares one
    origin: float = 0.0  # the timestamp at which a player starts
    clock_may_jump: bool = False  # as in broadcasts, where a player closes the gap
    gapless: bool = False  # the format has no way to mark a pause, so a gap is a loss
    number: int = 1
    track_count: int = 1


def decode(audio: Path | bytes, number: int | None, max_seconds: float, stack: ExitStack) -> DecodedTrack:
    """The track can be read until `stack` closes."""
    sound = _open_sound_file(audio, stack) if number in (None, 1) else None
    if sound is not None:
        return DecodedTrack(_sound_file_frames(sound, audio), sound.frames / sound.samplerate, gapless=True)
    container = stack.enter_context(open_container(audio))
    stream = chosen_track(container, number)
    if not stream.codec_context:
        raise BadInput("The file's audio is in a codec that cannot be decoded.")
    duration = (container.duration or 0) / av.time_base
    if duration > max_seconds and container.format.name in ("mp3", "aac"):
        duration = _counted_seconds(audio, max_seconds)
    indices = [each.index for each in container.streams.audio]
    return DecodedTrack(
        _container_frames(container, stream),
        duration or None,
        origin=(container.start_time or 0) / av.time_base,
        clock_may_jump=av.format.Flags.ts_discont in av.format.Flags(container.format.flags),
        gapless=container.format.name == "flac",
        number=indices.index(stream.index) + 1,
        track_count=len(indices),
    )


def _open_sound_file(audio: Path | bytes, stack: ExitStack) -> soundfile.SoundFile | None:
    """None for a file that is FFmpeg's to read. A recorder that was cut off leaves no length in the header."""
    try:
        sound = stack.enter_context(soundfile.SoundFile(stack.enter_context(open_audio(audio))))
    except soundfile.LibsndfileError:
        return None
    if sound.subtype in _READ_IN_PART or sound.channels in _SURROUND or sound.frames in (0, _UNKNOWN_LENGTH):
        return None
    return sound


def _sound_file_frames(sound: soundfile.SoundFile, audio: Path | bytes) -> Iterator[av.AudioFrame | Damage]:
    position = 0
    count = min(sound.samplerate, _VALUES_PER_READ // sound.channels)
    try:
        while len(samples := sound.read(count, "float32", always_2d=True)):  # [samples, channels]
            if sound.channels > 2:
                samples = mixed(samples.T)
            layout = "stereo" if sound.channels == 2 else "mono"
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", layout)
            frame.sample_rate = sound.samplerate
            frame.time_base = Fraction(1, sound.samplerate)
            frame.pts = position
            position += frame.samples
            yield frame
    except soundfile.LibsndfileError:
        yield from _frames_after(audio, position / sound.samplerate)


def _frames_after(audio: Path | bytes, seconds: float) -> Iterator[av.AudioFrame | Damage]:
    """libsndfile gives up at a damaged frame of FLAC, and FFmpeg finds the next one."""
    with open_container(audio) as container:
        for frame in _container_frames(container, container.streams.audio[0]):
            if isinstance(frame, Damage) or (frame.time or 0) + frame.samples / frame.sample_rate / 2 > seconds:
                yield frame


def _container_frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame | Damage]:
    """A damaged packet is skipped, and a damaged container ends the track there."""
    end = 0.0
    try:
        for packet in container.demux(stream):
            try:
                frames = [frame for frame in packet.decode() if isinstance(frame, av.AudioFrame) and frame.samples]
            except av.FFmpegError:
                yield Damage()
                continue
            for frame in frames:
                if container.format.name in _CLOCKLESS:
                    frame.pts = None
                end = (frame.time or 0) + frame.samples / frame.sample_rate
                yield frame
    except (av.FFmpegError, OSError):
        yield Damage()
    if end < _promised_end(container, stream) - 1:
        yield Damage()


def _promised_end(container: InputContainer, stream: av.AudioStream) -> float:
    """Where a file that was not cut off must end, in the containers that state it exactly. Zero in the others."""
    if container.format.name.partition(",")[0] not in ("mov", "flac"):
        return 0.0
    return float((stream.duration or 0) * (stream.time_base or 0))


def _counted_seconds(audio: Path | bytes, max_seconds: float) -> float:
    """A bare MP3 or AAC stream's length is a guess from its first packets. Before it causes a refusal, count them."""
    seconds = 0.0
    with open_container(audio) as container:
        lengths = (float((packet.duration or 0) * (packet.time_base or 0)) for packet in container.demux(audio=0))
        for seconds in accumulate(lengths):
            if seconds > max_seconds:
                break
    return seconds
