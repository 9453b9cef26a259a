"""One window's work, as a lane does it: judge its language, then transcribe it."""

from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from engines.protocol.heartbeat import heartbeat
from engines.types.transcription import Language, SpeechOptions
from engines.worker.transcription.coverage import Finding, WindowTranscriber
from engines.worker.transcription.languages import ENOUGH_SECONDS, LanguageJudge, Probabilities, prevailing_after
from engines.worker.transcription.recogniser import Lane, Recogniser
from engines.worker.transcription.window import Window


@dataclass(frozen=True)
class WindowTask:
    """The prevailing language passes from each task to the next, so the result is the same on any number of lanes."""

    recogniser: Recogniser
    options: SpeechOptions
    window: Window
    # The language that the task before leaves. For the first: the one expected, or the speech to judge it on.
    before: Future[Language] | Language | Window
    prevailing: Future[Language] = field(default_factory=Future)  # after this window; known before its text is

    def run(self, lane: Lane) -> list[Finding]:
        try:
            if not self.options.language:
                return self._detect_and_transcribe(lane)
            self.prevailing.set_result(Language(self.options.language))
            return WindowTranscriber(self.recogniser, lane, self.options).transcribe(self.window)
        finally:
            self.prevailing.cancel()  # if this failed before it was known, the next task must not wait for ever

    def _detect_and_transcribe(self, lane: Lane) -> list[Finding]:
        judge = LanguageJudge(self.recogniser, lane)
        with self.recogniser.encode(self.window, lane) as encoding:
            probabilities = encoding.languages()
            if self.before is self.window or self.window.speech_seconds >= ENOUGH_SECONDS:
                probabilities = judge.confirmed(self.window, probabilities)
            before = self._language_before(judge, probabilities)
            utterances = judge.utterances(self.window, probabilities, before)
            self.prevailing.set_result(prevailing_after(utterances, before))
            quick = encoding.decode(self._options_in(utterances[0].language)) if len(utterances) == 1 else None
        findings = []
        for utterance in utterances:
            transcriber = WindowTranscriber(self.recogniser, lane, self._options_in(utterance.language))
            findings += transcriber.transcribe(utterance.window, quick)
        return findings

    def _language_before(self, judge: LanguageJudge, probabilities: Probabilities) -> Language:
        if isinstance(self.before, Window):
            return judge.opening(self.before, probabilities if self.before is self.window else None)
        if isinstance(self.before, Language):
            return self.before
        with heartbeat.waiting():
            return self.before.result()

    def _options_in(self, language: Language) -> SpeechOptions:
        return replace(self.options, language=language.code)
