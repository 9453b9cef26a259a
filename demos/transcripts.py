"""A transcript in each format that the tab offers and the API returns."""

import json
from typing import Any

from engines import LANGUAGES, BadInput, Segment, Transcript, Word, compression_ratio, srt, vtt

FORMAT, VERSION = "quartet-transcript", 1
MEDIA_TYPES = {
    "json": "application/json",
    "verbose_json": "application/json",
    "text": "text/plain",
    "srt": "text/plain",
    "vtt": "text/vtt",
}


def check_format(name: str) -> None:
    if name not in MEDIA_TYPES:
        raise BadInput(f"response_format must be one of {', '.join(MEDIA_TYPES)}, not {name[:40]!r}.")


def render(transcript: Transcript, name: str, *, words: bool = True, translated: bool = False) -> str:
    match name:
        case "text":
            return transcript.text + "\n"
        case "srt":
            return srt(transcript.segments)
        case "vtt":
            return vtt(transcript.segments)
        case "json":
            return json.dumps({"text": transcript.text}, ensure_ascii=False)
    return json.dumps(_verbose(transcript, words, translated), ensure_ascii=False)


def _verbose(transcript: Transcript, words: bool, translated: bool) -> dict[str, Any]:
    """OpenAI's verbose_json, with a version, word probabilities and speaker turns."""
    segments, language = transcript.segments, transcript.language
    so_far = segments[-1].end if segments else 0.0
    return {
        "format": FORMAT,
        "version": VERSION,
        "task": "translate" if translated else "transcribe",
        "language": LANGUAGES[language.code].lower() if language else "",
        "duration": round(transcript.finished.duration if transcript.finished else so_far, 3),
        "text": transcript.text,
        "segments": [_segment(number, segment) for number, segment in enumerate(segments)],
        **({"words": [_word(word) for segment in segments for word in segment.words]} if words else {}),
        **({"notice": transcript.finished.notice} if transcript.finished and transcript.finished.notice else {}),
    }


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "id": number,
        "seek": round(segment.start * 100),
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": segment.text,
        "tokens": segment.tokens,
        "temperature": segment.temperature,
        "avg_logprob": segment.mean_logprob,
        "compression_ratio": compression_ratio(segment.text.encode()),
        "no_speech_prob": segment.no_speech_probability,
        "new_speaker": segment.new_speaker,
    }


def _word(word: Word) -> dict[str, Any]:
    start, end, probability = (round(value, 3) for value in (word.start, word.end, word.probability))
    return {"word": word.text.strip(), "start": start, "end": end, "probability": probability}
