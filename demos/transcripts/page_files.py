"""Transcripts as the page holds them, and the files that it opens and saves."""

import base64
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from engines.internal import MEGABYTE, Notice

from demos.transcripts.reading import from_json, parse_file
from demos.transcripts.writing import EXTENSIONS, render, verbose_json
from engines import BadInput, Limits, Transcript

UNFINISHED = Notice("The transcript stops before the end of the recording.")
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')
MAX_NAME_CHARS = 120

Json = dict[str, Any]


def page_json(transcript: Transcript, *, translated: bool) -> Json:
    """verbose_json with the words inside their segments, where the editor needs them."""
    body = verbose_json(transcript, translated=translated)
    del body["text"]  # edits would leave it behind
    for entry, segment in zip(body["segments"], transcript.segments, strict=True):
        entry["words"] = [
            {"word": word.text, "start": word.start, "end": word.end, "probability": word.probability}
            for word in segment.words
        ]
    return body


def unfinished_json(transcript: Transcript, known: int, *, translated: bool) -> Json:
    """The segments after the `known` first. The page saves them with the notice, in case no more come."""
    part = replace(transcript, segments=transcript.segments[known:], notices=[*transcript.notices, UNFINISHED])
    return page_json(part, translated=translated)


def open_transcript(path: Path, limits: Limits) -> Json:
    limits.check("document_mb", path.stat().st_size / MEGABYTE, "The file has {} MB")
    transcript, translated = parse_file(path.read_bytes(), limits)
    transcript.segments = [segment for segment in transcript.segments if segment.text]
    return page_json(transcript, translated=translated)


def write_transcript(transcript: Json, extension: str) -> str:
    if extension not in EXTENSIONS:
        raise BadInput(f"The extension must be one of {', '.join(EXTENSIONS)}.")
    parsed, translated = from_json(transcript)
    return render(parsed, EXTENSIONS[extension], translated=translated)


def write_zip(files: list[tuple[str, Json]], extension: str) -> str:
    """A zip file in base64. `files` are names with their transcripts."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        stems = file_stems([name for name, _ in files])
        for stem, (_, transcript) in zip(stems, files, strict=True):
            archive.writestr(f"{stem}.{extension}", write_transcript(transcript, extension))
    return base64.b64encode(buffer.getvalue()).decode()


def file_stems(names: list[str]) -> list[str]:
    """Each name as any system takes it for a file, and with a number if it is taken."""
    stems = []
    copies: dict[str, int] = {}  # by stem in lower case: the last number given to a copy of it
    for name in names:
        base = _NOT_IN_FILE_NAMES.sub("_", name)[:MAX_NAME_CHARS].strip(". ") or "Untitled"
        stem = base
        while stem.casefold() in copies:
            copies[base.casefold()] += 1
            stem = f"{base} ({copies[base.casefold()]})"
        copies[stem.casefold()] = 1
        stems.append(stem)
    return stems
