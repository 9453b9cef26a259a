"""Speed and memory of each model in the manual's table, served alone."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.answers import CHAT_MODELS, SPEECH_MODELS, VISION_MODELS, english_clips
from benchmarks.client import STORY, ask, transcribe
from benchmarks.harness import Figures, Options, compare, quartet, service
from benchmarks.materials import manifest
from benchmarks.vision import picture

TOKENS = 96
CLIPS = 6  # two speakers, each with a short, a middling and a long utterance: 47 s in all


def chat_speed(url: str, options: Options) -> Figures:
    ask(url, [{"role": "user", "content": "Hello"}], 4)
    # With sampling, since a small model that is greedy repeats itself, which flatters speculation.
    answer = ask(url, [{"role": "user", "content": STORY}], TOKENS, temperature=0.7, seed=1)
    return {"tokens/s": answer.rate}


def vision_speed(url: str, options: Options) -> Figures:
    path = next(row["path"] for row in manifest(options, "images") if row["file"] == "chelsea.png")

    def first_token() -> float:
        content = [picture(path, "auto", None), {"type": "text", "text": "What is in this picture?"}]
        return ask(url, [{"role": "user", "content": content}], 8, "vision").first_token

    first_token()
    return {"first token, s": first_token()}


def speech_speed(url: str, options: Options) -> Figures:
    clips = english_clips(options)[:CLIPS]
    transcribe(url, clips[0]["path"])
    began = time.perf_counter()
    for clip in clips:
        transcribe(url, clip["path"])
    return {"x real time": sum(float(clip["seconds"]) for clip in clips) / (time.perf_counter() - began)}


def served(role: str, name: str, speed: Callable[[str, Options], Figures], options: Options) -> Figures:
    """Memory is that of the whole server, after the work."""
    with service(quartet(options.threads, **{role: name})) as server:
        return {**speed(server.url, options), "memory, MB": server.megabytes()}


def run(options: Options) -> None:
    roles = [
        ("chat", CHAT_MODELS, chat_speed),
        ("vision", VISION_MODELS, vision_speed),
        ("speech", SPEECH_MODELS, speech_speed),
    ]
    for role, names, speed in roles:
        contenders = {name: partial(served, role, name, speed, options) for name in names}
        compare(f"Models for {role}", contenders, options.rounds, names[0])
