"""A recording in a form that browsers play."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import soundfile

from engines.media.audio import RATE, Recording
from engines.media.containers import chosen_track, open_container
from engines.types.errors import Unavailable
from engines.types.limits import Limits
from engines.types.messages import Floats

# The audio codecs that browsers play, by FFmpeg's first name for the container.
BROWSER_AUDIO = {
    "wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"},
    "flac": {"flac"},
    "mp3": {"mp3"},
    "ogg": {"vorbis", "opus"},
    "mov": {"aac", "mp3"},
}


def playable_copy(audio: Path, folder: Path, limits: Limits, track: int | None, cancelled: threading.Event) -> Path:
    with open_container(audio) as container:
        sound = chosen_track(container, track)
        codecs = BROWSER_AUDIO.get(container.format.name.partition(",")[0], set())
        if len(container.streams.audio) == 1 and sound.codec_context and sound.codec.canonical_name in codecs:
            return audio
    copy = Path(tempfile.mkdtemp(dir=folder), "sound.flac")
    with soundfile.SoundFile(copy, "w", RATE, 1, "PCM_16") as file:
        for block in _until(cancelled, Recording(audio, limits, track).blocks()):
            file.write(block)
    return copy


def _until(cancelled: threading.Event, blocks: Iterable[Floats]) -> Iterator[Floats]:
    for block in blocks:
        if cancelled.is_set():
            raise Unavailable("The request was stopped.")
        yield block
