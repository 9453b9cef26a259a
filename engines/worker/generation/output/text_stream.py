"""From tokens' bytes to text that never has to be taken back."""

import codecs
from collections.abc import Sequence


class TextStream:
    """Holds back half a character, and any ending that could grow into a stop string."""

    def __init__(self, stops: Sequence[str] = (), *, skip_space: bool = False) -> None:
        self.stopped = False
        self._stops = stops
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._skip_space = skip_space  # an answer's first token carries the space after "Assistant:"

    def push(self, piece: bytes | str, *, last: bool = False) -> str:
        text = self._held + (piece if isinstance(piece, str) else self._utf8.decode(piece, last))
        if self._skip_space and text:
            text, self._skip_space = text.removeprefix(" "), False
        # The stop that ends first wins, so the result does not depend on where the tokens were cut.
        if found := [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]:
            self.stopped, self._held = True, ""
            return text[: min(found)[1]]
        safe = len(text) if last else self._safe_length(text)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        return "" if self.stopped else self.push(b"", last=True)

    def _safe_length(self, text: str) -> int:
        longest = max(map(len, self._stops), default=0)
        starts = range(max(0, len(text) - longest), len(text))
        return next((at for at in starts if any(stop.startswith(text[at:]) for stop in self._stops)), len(text))
