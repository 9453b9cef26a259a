"""What a transcription has found so far, and the events that tell its caller."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engines.types.transcription import (
    Diarized,
    Language,
    Notice,
    Segment,
    SpeechEvent,
    Transcribed,
    add_notice,
    main_language,
    speaker_name,
    with_named_speakers,
)
from engines.worker.transcription.coverage import Finding
from engines.worker.transcription.window import Window


class RecordingState:
    """Takes the findings of one recording's windows in order."""

    def __init__(self, *, by_channel: bool) -> None:
        self.position = 0.0  # seconds that have been transcribed
        self._by_channel = by_channel
        self._languages: dict[str, Language] = {}  # each that has prevailed, in order
        self._speakers: dict[int, str] = {}  # by channel
        self._segments: list[Segment] = []
        self._notices: list[Notice] = []
        self._turn_ended = False  # by the model's own account, after the last segment

    def add(self, window: Window, findings: Sequence[Finding], prevailing: Language) -> Iterator[SpeechEvent]:
        self.position = max(self.position, window.times[1])
        if not self._languages:
            yield prevailing
        self._languages.setdefault(prevailing.code, prevailing)
        for finding in findings:
            if isinstance(finding, Notice):
                add_notice(self._notices, finding)
                continue
            segment = replace(finding.segment, new_speaker=self._turn_ended)
            if self._by_channel:
                speaker = self._speakers.setdefault(window.channel, speaker_name(len(self._speakers)))
                changed = bool(self._segments) and self._segments[-1].speaker != speaker
                segment = replace(segment, speaker=speaker, new_speaker=changed)
            self._turn_ended = finding.ends_turn
            self._segments.append(segment)
            yield segment

    def finish(self, duration: float, notices: Sequence[Notice]) -> Iterator[SpeechEvent]:
        code = main_language(self._segments)
        if code and code != next(iter(self._languages)):
            yield self._languages.get(code, Language(code))
        if self._by_channel:  # each side's windows came as they filled, so the two are now put in order
            yield Diarized(with_named_speakers(sorted(self._segments, key=lambda segment: segment.start)))
        in_order = sorted([*notices, *self._notices], key=lambda notice: notice.start or 0)
        yield Transcribed(duration).with_notices(*in_order)
