"""Speech out: whether Whisper can follow it, its memory, and whether it keeps up with an answer being written."""

import io
import re
import threading
import time
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import soundfile

from benchmarks.answers import word_error_rate
from benchmarks.harness import Figures, Options, compare, resident_megabytes
from engines import Delta, Narration, Quartet, Sampling, Settings, Sound, SpeechOptions, Transcript
from engines.types.catalogue import DEFAULT_CHAT

JUDGE = "openai/whisper-small"
ANSWER_TOKENS = 80
REQUESTS = (
    "Why is the sky blue?",
    "How do I make a cup of tea?",
    "Give me three tips for sleeping well.",
    "Tell me a short story about a fox.",
    "What should I see in Rome?",
    "How does a bicycle work?",
    "Explain inflation to a child.",
    "Compare cats and dogs as pets.",
)
# As written, and as a person would say it.
HARD_TEXTS = {
    "Tea costs $3.50, and lunch £12.": "Tea costs three dollars and fifty cents, and lunch twelve pounds.",
    "They raised $2.5m in 1999.": "They raised two point five million dollars in nineteen ninety-nine.",
    "The form is due on 2024-03-15.": "The form is due on March fifteenth, twenty twenty-four.",
    "She was born on 4 July 1905.": "She was born on the fourth of July nineteen oh five.",
    "The shop opens at 9:00 and closes at 5:30.": "The shop opens at nine o'clock and closes at five thirty.",
    "Prices rose by 10–20% in the 1980s.": "Prices rose by ten to twenty percent in the nineteen eighties.",
    "Walk 5 km, and carry 12 kg.": "Walk five kilometres, and carry twelve kilograms.",
    "The wind reached 60 mph at -5°C.": "The wind reached sixty miles per hour at minus five degrees Celsius.",
    "The file takes 3.25 GB.": "The file takes three point two five gigabytes.",
    "Add 3/4 of the milk and wait 15 min.": "Add three quarters of the milk and wait fifteen minutes.",
    "About 1,250,000 people live there.": "About one million two hundred fifty thousand people live there.",
    "Dr. Smith wrote about Henry VIII.": "Doctor Smith wrote about Henry the eighth.",
    "We know that 7 * 8 = 56, and 3 < 4.": "We know that seven times eight equals fifty-six, and three less than four.",
    "## Packing\n- **Warm** socks\n- A _small_ map 🗺️": "Packing. Warm socks. A small map.",
    "Run this first:\n```sh\nls -la\n```\nThen wait.": "Run this first. Code omitted. Then wait.",
    "Read [the guide](https://example.com/a) or call `help`.": "Read the guide or call help.",
    "| Fruit | Ripe |\n|---|---|\n| Apple | ✅ |\n| Lemon | ❌ |": "Fruit, ripe. Apple, yes. Lemon, no.",
}


def sounds_of(events: Iterable[object]) -> Iterator[Sound]:
    return (event for event in events if isinstance(event, Sound))


def recording_of(pcm: bytes) -> bytes:
    soundfile.write(file := io.BytesIO(), np.frombuffer(pcm, np.int16), Sound.RATE, format="WAV")
    return file.getvalue()


def silences(arrivals: Iterable[tuple[float, float]]) -> list[float]:
    """The gaps that a player would leave, given when each piece arrives and how long it lasts."""
    gaps = []
    ends_at = None
    for arrival, seconds in arrivals:
        if ends_at and arrival > ends_at:
            gaps.append(arrival - ends_at)
        ends_at = max(arrival, ends_at or 0) + seconds
    return gaps


def words_right(engines: Quartet, texts: dict[str, str]) -> Figures:
    heard = []
    for written in texts:
        pcm = b"".join(sound.pcm for sound in sounds_of(engines.voice.speak(written)))
        recording = recording_of(pcm)
        heard.append(Transcript().add(engines.speech.transcribe(recording, SpeechOptions(language="en"))).text)
    said = list(texts.values())
    return {"words right, %": 100 * (1 - word_error_rate(said, heard)), "words": len(" ".join(said).split())}


def write_answer(engines: Quartet, request: str, narration: Narration) -> None:
    for event in engines.chat.stream(request, Sampling(temperature=0, max_tokens=ANSWER_TOKENS)):
        if isinstance(event, Delta):
            narration.write(event.text)
    narration.finish()


def while_written(engines: Quartet, answers: list[str]) -> Figures:
    """Each answer is spoken while the default model writes it, and is added to `answers`."""
    waits, gaps = [], []
    for request in REQUESTS:
        narration = engines.voice.narrate()
        began = time.perf_counter()
        threading.Thread(target=write_answer, args=(engines, request, narration)).start()
        arrivals = [(time.perf_counter(), sound) for sound in sounds_of(narration)]
        audible = [(arrival, sound.seconds) for arrival, sound in arrivals if sound.pcm]
        waits.append(audible[0][0] - began)
        gaps += silences(audible)
        answers.append("".join(sound.text for _, sound in arrivals))
    return {"s to the first sound": float(np.median(waits)), "gaps": len(gaps), "longest, s": max(gaps, default=0)}


def run(options: Options) -> None:
    settings = Settings(chat=(DEFAULT_CHAT,), vision=None, speech=JUDGE, threads=options.threads)
    with Quartet(settings) as engines:
        engines.wait()
        voice = engines.pool.find(None, "voice")
        before = voice.memory / 1e6
        voice.describe()
        answers: list[str] = []
        title = f"{len(REQUESTS)} answers, spoken while they are written"
        compare(title, {"Quartet": partial(while_written, engines, answers)}, options.rounds, "Quartet")

        # Up to the last whole sentence, since the limit on tokens may cut a word.
        whole = (re.sub(r"(?<=[a-z][.!?])[^.!?]*(?:\d\.[^.!?]*)?$", "", answer) for answer in answers)
        sets = {"The model's answers": {answer: answer for answer in whole}, "Figures and Markdown": HARD_TEXTS}
        scores = {name: partial(words_right, engines, texts) for name, texts in sets.items()}
        compare(f"As {JUDGE} hears it", scores, 1, "The model's answers")
        assert voice.pid
        memory = {"MB after use": resident_megabytes(voice.pid), "MB before": before}
        compare("The voice's worker", {"Quartet": lambda: memory}, 1, "Quartet")
