"""A transcript on the page."""

from collections.abc import Iterable
from html import escape
from urllib.parse import quote

from demos.transcripts import render
from demos.ui.widgets import facts_html, notice_html, progress_html
from demos.web.uploads import save_download
from engines import LANGUAGES, Segment, Transcript, Word

DOUBTFUL = 0.4  # a word's probability
DOWNLOADS = {"TXT": "text", "SRT": "srt", "VTT": "vtt", "JSON": "verbose_json"}
EMPTY = '<p class="placeholder">The transcript appears here. Click a line to hear it.</p>'


def player_html(path: str) -> str:
    return f'<audio controls preload="metadata" src="{_address(path)}"></audio>'


def segments_html(segments: Iterable[Segment]) -> str:
    """With no wrapper, more segments only lengthen the text, and Gradio sends just the new part."""
    return "".join(
        f'<button class="segment{" turn" * segment.new_speaker}" data-start="{segment.start:.2f}" '
        f'data-end="{segment.end:.2f}"><time>{clock(segment.start)}</time>'
        f'<span dir="auto">{"".join(map(_word_html, segment.words)) or escape(segment.text)}</span></button>'
        for segment in segments
    )


def tentative_html(text: str) -> str:
    return f'<p class="tentative" dir="auto">{escape(text or "Listening…")}</p>'


def working_html(transcript: Transcript) -> str:
    progress = transcript.progress
    return progress_html(progress.stage, progress.fraction) if progress else progress_html("Listening", None)


def summary_html(transcript: Transcript, fact: str) -> str:
    notice = transcript.finished.notice if transcript.finished else ""
    notice = notice or ("No speech was found." if transcript.finished and not transcript.segments else "")
    language = ""
    if transcript.language:
        sureness = transcript.language.probability
        language = LANGUAGES[transcript.language.code] + (f" (detected, {sureness:.0%})" if sureness else "")
    doubts = any(word.probability < DOUBTFUL for segment in transcript.segments for word in segment.words)
    return (notice_html(notice) if notice else "") + facts_html(language, fact, "Dotted words are doubtful" * doubts)


def downloads_html(transcript: Transcript, stem: str, translated: bool) -> str:
    links = []
    for label, shape in DOWNLOADS.items():
        text = render(transcript, shape, translated=translated)
        address = _address(str(save_download(f"transcript.{label.lower()}", text.encode())))
        links.append(f'<a href="{address}" download="{escape(stem)}.{label.lower()}">{label}</a>')
    return f'<p class="downloads">Download {"".join(links)}</p>'


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def _word_html(word: Word) -> str:
    if word.probability >= DOUBTFUL:
        return escape(word.text)
    space = " " * word.text.startswith(" ")
    return f'{space}<mark title="{word.probability:.0%} sure">{escape(word.text.strip())}</mark>'


def _address(path: str) -> str:
    return f"gradio_api/file={quote(path)}"
