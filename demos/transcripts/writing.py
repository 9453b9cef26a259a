"""A transcript in each format. docs/transcripts.md describes them."""

import json
from dataclasses import asdict
from typing import Any

from demos.transcripts.records import VERSION
from engines import BadInput, Segment, Transcript, Word, srt, vtt
from engines.internal import LANGUAGES, clock, compression_ratio, named_text

FORMAT = "quartet-transcript"
MEDIA_TYPES = {
    "json": "application/json",
    "verbose_json": "application/json",
    "diarized_json": "application/json",
    "text": "text/plain",
    "srt": "text/plain",
    "vtt": "text/vtt",
}
# The format of a file, by its extension.
EXTENSIONS = {"txt": "text", "srt": "srt", "vtt": "vtt", "json": "verbose_json"}
UNKNOWN_SPEAKER = "unknown"  # OpenAI's segments always have one


def check_format(name: str) -> None:
    if name not in MEDIA_TYPES:
        raise BadInput(f"response_format must be one of {', '.join(MEDIA_TYPES)}, not {name[:40]!r}.")


def render(transcript: Transcript, name: str, *, words: bool = True, translated: bool = False) -> str:
    """`words` and `translated` show in verbose_json only."""
    match name:
        case "text":
            return "\n\n".join([named_text(transcript.segments), *_bracketed(transcript)]).lstrip() + "\n"
        case "srt":
            return srt(transcript.segments, transcript.notices)
        case "vtt":
            return vtt(transcript.segments, transcript.notices)
        case "json":
            body = {"text": transcript.text, **notice_fields(transcript)}
        case "diarized_json":
            body = _diarized_json(transcript)
        case _:
            body = verbose_json(transcript, translated=translated)
            if words:
                body["words"] = [_word(word) for segment in transcript.segments for word in segment.words]
    return json.dumps(body, ensure_ascii=False)


def verbose_json(transcript: Transcript, *, translated: bool) -> dict[str, Any]:
    """OpenAI's verbose_json without its words, and with a version, speakers, languages and notices."""
    return {
        "format": FORMAT,
        "version": VERSION,
        **language_fields(transcript, translated=translated),
        "duration": _duration(transcript),
        "text": transcript.text,
        "segments": [_segment(number, segment) for number, segment in enumerate(transcript.segments)],
        **notice_fields(transcript),
    }


def language_fields(transcript: Transcript, *, translated: bool) -> dict[str, Any]:
    language = transcript.language
    return {
        "task": "translate" if translated else "transcribe",
        "language": LANGUAGES[language.code].lower() if language else "",
        "language_probability": language.probability if language else None,
    }


def timed_text(transcript: Transcript) -> str:
    """Each segment on a line of its own, after its time and its speaker."""
    lines = [f"[{clock(segment.start)}] {named_text([segment])}" for segment in transcript.segments]
    return "".join(f"{line}\n" for line in [*lines, *_bracketed(transcript)])


def diarized_segment(number: int, segment: Segment) -> dict[str, Any]:
    """An entry of diarized_json's `segments`, and also an event of its stream."""
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        "start": round(segment.start, 3),
        "end": round(segment.end, 3),
        "text": segment.text,
        "speaker": segment.speaker or UNKNOWN_SPEAKER,
    }


def notice_fields(transcript: Transcript) -> dict[str, Any]:
    """What the transcript lacks, as one text and as a list. Empty if it lacks nothing."""
    if not transcript.notices:
        return {}
    return {"notice": " ".join(map(str, transcript.notices)), "notices": list(map(asdict, transcript.notices))}


def _bracketed(transcript: Transcript) -> list[str]:
    return [f"[{notice}]" for notice in transcript.notices]


def _diarized_json(transcript: Transcript) -> dict[str, Any]:
    return {
        "task": "transcribe",
        "duration": _duration(transcript),
        "text": transcript.text,
        "segments": [diarized_segment(number, segment) for number, segment in enumerate(transcript.segments)],
        **notice_fields(transcript),
    }


def _duration(transcript: Transcript) -> float:
    if transcript.finished:
        return round(transcript.finished.duration, 3)
    return round(max((segment.end for segment in transcript.segments), default=0.0), 3)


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
        "speaker": segment.speaker,
        "language": segment.language,
    }


def _word(word: Word) -> dict[str, Any]:
    return {
        "word": word.text.strip(),
        "start": round(word.start, 3),
        "end": round(word.end, 3),
        "probability": round(word.probability, 3),
    }
