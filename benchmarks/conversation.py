"""From the end of a spoken question to the first sound of its answer: /v1/realtime against three programs in series."""

import base64
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openai
from huggingface_hub import hf_hub_download
from openai.resources.realtime.realtime import RealtimeConnection

from benchmarks.chat import TUNED
from benchmarks.harness import Figures, Options, Peer, compare, llama_server, model_settings, peer, quartet, service
from benchmarks.materials import files_of
from benchmarks.speech import ctranslate2_whisper
from benchmarks.voice import recording_of, silences, sounds_of
from engines import Quartet, Settings, Sound
from engines.types.catalogue import DEFAULT_CHAT, DEFAULT_SPEECH

ASKER = "rhasspy/piper-voices:en_US-john-medium"
DEFAULT_VOICE_FILE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
INSTRUCTIONS = "You are a voice assistant. Answer in two or three sentences."
PAUSE_SECONDS = 0.5  # of silence that ends a turn: OpenAI's default
PACKET_SECONDS = 0.02
LEAD_SECONDS = 0.3  # of silence before the question
PATIENCE_SECONDS = 60
ANSWER_TOKENS = 40
SERIES = "in series"
WARM_UP = "Are you ready to begin?"
QUESTIONS = (
    *("What is the capital of France?", "Why is the sky blue?", "How do I boil an egg?"),
    *("Who wrote Romeo and Juliet?", "What is the largest planet?", "How far away is the moon?"),
    *("Can you suggest a name for my cat?", "What should I cook for dinner tonight?", "How do plants make their food?"),
    *("What language do they speak in Brazil?", "Why do we have seasons?", "How can I sleep better?"),
    *("What is the difference between a frog and a toad?", "How many days are there in a leap year?"),
    *("What is a good way to learn the piano?", "Where do penguins live?", "What causes an earthquake?"),
    *("How does a fridge keep food cold?", "What should I pack for a week in the mountains?"),
    "Could you explain what a computer virus is?",
)


def record(texts: list[str]) -> list[bytes]:
    """In another voice than the one that answers. Each ends with its last audible sample."""
    with closing(Quartet(Settings(chat=(), vision=None, speech=None, voice=(ASKER,)))) as engines:
        spoken = [b"".join(sound.pcm for sound in sounds_of(engines.voice.speak(text))) for text in texts]
    levels = [np.abs(np.frombuffer(pcm, np.int16)) for pcm in spoken]
    return [pcm[: 2 * np.flatnonzero(level > level.max() / 50)[-1]] for pcm, level in zip(spoken, levels, strict=True)]


def microphone(connection: RealtimeConnection, pcm: bytes, began: float, done: threading.Event) -> None:
    """Each packet is sent once its sound has happened. Silence follows the question."""
    size = 2 * round(PACKET_SECONDS * Sound.RATE)
    for number in range(round(PATIENCE_SECONDS / PACKET_SECONDS)):
        if done.wait(max(0, began + (number + 1) * PACKET_SECONDS - time.perf_counter())):
            return
        packet = pcm[number * size : (number + 1) * size].ljust(size, b"\0")
        connection.input_audio_buffer.append(audio=base64.b64encode(packet).decode())
    connection.close()


def realtime(url: str, questions: Iterator[bytes]) -> Figures:
    pcm = bytes(2 * round(LEAD_SECONDS * Sound.RATE)) + next(questions)
    client = openai.OpenAI(api_key="none", websocket_base_url=f"{url.replace('http', 'ws', 1)}/v1")
    turns = {"type": "server_vad", "silence_duration_ms": round(1000 * PAUSE_SECONDS)}
    hearing = {"turn_detection": turns, "transcription": {"language": "en"}}
    session = {"instructions": INSTRUCTIONS, "max_output_tokens": ANSWER_TOKENS, "audio": {"input": hearing}}
    arrivals = []
    with client.realtime.connect(model="gpt-realtime") as connection:
        connection.session.update(session={"type": "realtime", **session})
        began, done = time.perf_counter(), threading.Event()
        sending = threading.Thread(target=microphone, args=(connection, pcm, began, done))
        sending.start()
        for event in connection:
            assert event.type != "error", event
            if event.type == "response.output_audio.delta":
                arrivals.append((time.perf_counter(), len(base64.b64decode(event.delta)) / 2 / Sound.RATE))
            if event.type == "response.done":
                break
        done.set()
        sending.join()
    seconds = arrivals[0][0] - (began + len(pcm) / 2 / Sound.RATE)
    print(f"{seconds:.2f} s", end="; ", flush=True)  # a question that is heard as unfinished stands out
    assert seconds > 0, "The answer began before the question had ended."
    return {"s to the first sound": seconds, "s of gaps": sum(silences(arrivals))}


def in_series(series: Peer, folder: Path, questions: Iterator[bytes]) -> Figures:
    """It is granted a perfect detector of turns, which costs nothing but the pause."""
    (path := folder / "question.wav").write_bytes(recording_of(next(questions) + bytes(Sound.RATE // 2)))
    stages = series({"audio": str(path), "instructions": INSTRUCTIONS})
    return {"s to the first sound": PAUSE_SECONDS + sum(stages.values()), **stages}


def run(options: Options) -> None:
    """Each question is a round, and is asked once, so that neither side finds it in a cache."""
    threads = options.threads
    recordings = record([WARM_UP, *QUESTIONS])
    repository, file = DEFAULT_VOICE_FILE
    hf_hub_download(repository, f"{file}.json")
    with (
        TemporaryDirectory() as folder,
        model_settings(DEFAULT_CHAT, **{"sampling.temperature": 0}) as greedy,
        service(quartet(threads, *greedy, chat=DEFAULT_CHAT, speech=DEFAULT_SPEECH)) as ours,
        service(llama_server(files_of(DEFAULT_CHAT, "chat").weights[0], threads, *TUNED)) as llama,
        peer("series.py", ctranslate2_whisper(), llama.url, hf_hub_download(repository, file), threads) as series,
    ):
        contenders = {
            "Quartet": partial(realtime, ours.url, iter(recordings)),
            SERIES: partial(in_series, series, Path(folder), iter(recordings)),
        }
        for warm_up in contenders.values():
            warm_up()
        compare(f"{len(QUESTIONS)} spoken questions", contenders, len(QUESTIONS), SERIES)
