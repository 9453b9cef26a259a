import numpy as np

from demos.speech.live import LiveJobs
from engines import Busy
from engines.media.audio import wav_bytes
from tests.support.audio import note
from tests.support.server import run_async


def test_captions_lose_nothing_while_the_model_s_queue_is_full(quartet, monkeypatch):
    def refuse(*_):
        raise Busy("The queue is full.")

    async def caption():
        live = LiveJobs(quartet.speech, quartet.settings.limits)
        with monkeypatch.context() as patch:
            patch.setattr(quartet.speech.model(), "submit", refuse)
            for number, piece in enumerate(np.array_split(note(), 3)):
                await live.hear("job", {}, number, wav_bytes(piece), 0, "")
        return await live.end_captions("job")

    update = run_async(caption())
    text = " ".join(segment.text for segment in update.transcript.segments)
    assert "train" in text
    assert "book" in text
