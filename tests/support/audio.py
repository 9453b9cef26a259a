"""Recordings in every shape, made from the example clips."""

import io
import math
import re
from fractions import Fraction

import av
import numpy as np
import onnx
from onnx import TensorProto, helper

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


def film(tracks, container="matroska", codec="pcm_s16le", pictures="mpeg4", origin=0):
    """A video from `origin` seconds on. Each audio track is a list of (start in seconds, samples)."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as file:
        video = file.add_stream(pictures, 1, width=64, height=64)
        sounds = [file.add_stream(codec, RATE, layout="mono") for _ in tracks]
        end = max(start + len(samples) / RATE for track in tracks for start, samples in track)
        for second in range(math.ceil(end)):
            still = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
            still.pts = origin + second
            file.mux(video.encode(still))
        file.mux(video.encode(None))
        for sound, track in zip(sounds, tracks, strict=True):
            for start, samples in track:
                for at in range(0, len(samples), 1024):
                    frame = av.AudioFrame.from_ndarray(samples[None, at : at + 1024].copy(), "fltp", "mono")
                    frame.sample_rate = RATE
                    frame.time_base = Fraction(1, RATE)
                    frame.pts = round((origin + start) * RATE) + at
                    file.mux(sound.encode(frame))
            file.mux(sound.encode(None))
    return buffer.getvalue()


def tone(hertz, seconds, level=0.3):
    return (level * np.sin(np.arange(round(seconds * RATE)) * 2 * np.pi * hertz / RATE)).astype(np.float32)


def hum_model(path):
    """A stand-in for a speaker model, with its inputs and outputs: a "voice" is the band that holds a steady hum."""
    nodes = [
        helper.make_node("ReduceL2", ["input_features"], ["spread"], axes=[1], keepdims=0),
        helper.make_node("Neg", ["spread"], ["steadiness"]),
        helper.make_node("Softmax", ["steadiness"], ["last_hidden_state"]),
    ]
    features = helper.make_tensor_value_info("input_features", TensorProto.FLOAT, ["batch", "frames", 80])
    vector = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["batch", 80])
    graph = helper.make_graph(nodes, "hum", [features], [vector])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path
