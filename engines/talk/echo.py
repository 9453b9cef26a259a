"""Taking the answer's own voice out of the microphone's audio, for as long as a browser's echo cancellation leaks.

The echo of a frequency is estimated from what the speakers played, how late the microphone hears that, and how loud.
Frequencies that are not well above their estimate are silenced.
"""

from collections import deque

import numpy as np

from engines.types.messages import Floats
from native.whisper.vad import FRAME

HOP = FRAME // 2  # 16 ms
BINS = FRAME // 2 + 1
WINDOW = np.sqrt(np.hanning(FRAME + 1)[:-1]).astype(np.float32)  # applied twice, and then sums to one

# In hops.
LAGS = 40  # the longest delay from the speakers to the microphone
JITTER = 2  # by which a delay may be misjudged
LEARNING = 48  # of sound from the speakers, until which the worst is assumed of the delay and the loudness
MEMORY = 160  # over which they are judged

REVERBERATION = 0.86  # what is left of an amplitude after a hop, in a room that falls by 60 dB in 0.7 s
MARGIN = 3.0  # times the estimate, from which an amplitude is the visitor's
VISITORS_SHARE = 0.3  # of a hop's amplitude, that must be left for any of it to pass
UNKNOWN_GAIN = 1.0
BAND = 16  # bins that share a gain
SILENT = 0.01  # a bin's amplitude


class EchoSuppressor:
    """Takes frames in order, and gives them back half a frame later."""

    def __init__(self) -> None:
        self._previous = np.zeros((2, HOP), np.float32)  # of the microphone and the speakers
        self._overlap = np.zeros(HOP, np.float32)
        self._played = np.zeros((LAGS, BINS), np.float32)  # amplitudes, newest first
        self._ringing = np.zeros((LAGS, BINS), np.float32)  # the same, with a room's reverberation
        self._heard = np.zeros(BINS, np.float32)  # the last hop's amplitudes
        self._likeness = np.zeros(LAGS - 1)  # of the microphone to the speakers, at each delay
        self._sounding = 0  # hops so far
        # By band, for each recent hop: what was heard, and at each lag what was played and what rang.
        self._history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=MEMORY)

    def clean(self, microphone: Floats, speakers: Floats) -> Floats:
        """Both are [FRAME]."""
        return np.concatenate([self._hop(hop) for hop in np.split(np.stack([microphone, speakers]), 2, axis=1)])

    def _hop(self, samples: Floats) -> Floats:
        window = np.concatenate([self._previous, samples], axis=1) * WINDOW
        self._previous = samples
        cleaned = window[0]
        if window[1].any() or self._ringing.max() > SILENT:
            heard, played = np.fft.rfft(window)
            amplitudes = np.abs(heard)
            self._remember(amplitudes, np.abs(played))
            is_visitors = amplitudes > MARGIN * (self._echo() + SILENT)
            # A few stray bins are the echo's too. In silence, even they would be taken for speech.
            is_visitors &= np.linalg.norm(amplitudes[is_visitors]) > VISITORS_SHARE * np.linalg.norm(amplitudes)
            cleaned = np.fft.irfft(heard * is_visitors)
        first, second = np.split(cleaned * WINDOW, 2)
        output = self._overlap + first
        self._overlap = second
        return np.asarray(output, np.float32)

    def _remember(self, heard: Floats, played: Floats) -> None:
        ringing = np.maximum(played, REVERBERATION * self._ringing[0])
        self._played = np.vstack([played, self._played[:-1]])
        self._ringing = np.vstack([ringing, self._ringing[:-1]])
        # Changes tell a delay better than amplitudes do, which stay alike over a whole vowel.
        changes = -np.diff(np.sqrt(self._played), axis=0)
        self._likeness = (1 - 1 / MEMORY) * self._likeness + changes @ (np.sqrt(heard) - np.sqrt(self._heard))
        self._heard = heard
        self._sounding += int(played.max() > SILENT)
        if self._played.max() > SILENT:
            self._history.append((_bands(heard), _bands(self._played), _bands(self._ringing)))

    def _echo(self) -> Floats:
        """[BINS], the amplitudes that the speakers are expected to cause in this hop."""
        if self._sounding < LEARNING:
            return np.asarray(UNKNOWN_GAIN * self._ringing.max(axis=0), np.float32)
        lag = int(self._likeness.argmax())
        at_lag = [(heard, played[lag], rang[lag]) for heard, played, rang in self._history]
        heard, played, rang = np.array(at_lag).swapaxes(0, 1)  # each [hops, bands]
        # The median passes over the visitor's own speech. A pause says nothing of the gain, so loud hops count most.
        gains = np.quantile(heard / (rang + SILENT), 0.5, axis=0, weights=played + SILENT, method="inverted_cdf")
        expected = self._ringing[max(0, lag - JITTER) : lag + JITTER + 1].max(axis=0)
        return np.asarray(expected * np.append(gains.repeat(BAND), gains[-1]), np.float32)


def _bands(amplitudes: Floats) -> Floats:
    """[..., BINS] to [..., BINS // BAND]."""
    return np.asarray(amplitudes[..., :-1].reshape(*amplitudes.shape[:-1], -1, BAND).mean(axis=-1), np.float32)
