"""Recordings in every shape, made from the example clips."""

import io
import re

import av
import numpy as np

from engines import Limits
from engines.media.audio import RATE, Recording
from tests.support import EXAMPLES


def samples_of(audio):
    return np.concatenate(list(Recording(audio, Limits()).blocks()))


def note():
    return samples_of(EXAMPLES / "speech.wav")


def meeting():
    return samples_of(EXAMPLES / "speech-meeting.mp3")


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def words(text):
    return re.findall(r"\w+", text.lower())


def encoded(channels, container, codec, rate=48_000, *, video=False, options=None):
    """`channels` are mono tracks at 16 kHz; none leaves only the video."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container, options=options) as file:
        layout = {2: "stereo", 6: "5.1"}.get(len(channels), "mono")
        pictures = file.add_stream("mpeg4", 1, width=64, height=64) if video else None
        if channels:
            sound = file.add_stream(codec, rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(np.stack(channels), "fltp", layout)
            frame.sample_rate, frame.pts = RATE, 0
            resampler = av.AudioResampler(sound.format, layout, rate, frame_size=960)
            for part in (*resampler.resample(frame), *resampler.resample(None), None):
                file.mux(sound.encode(part))
        if pictures:
            still = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
            file.mux([*pictures.encode(still), *pictures.encode(None)])
    return buffer.getvalue()
