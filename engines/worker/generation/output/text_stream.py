"""From tokens' bytes to text that never has to be taken back."""

import codecs
from collections.abc import Sequence


class TextStream:
    """Holds back half a character, and any ending that could grow into a stop string."""

    def __init__(self, stops: Sequence[str] = (), *, skip_space: bool = False) -> None:
        self.stop_string = ""  # the one that ended the text
        self._stops = stops
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._skip_space = skip_space  # an answer's first token carries the space after "Assistant:"

    @property
    def stopped(self) -> bool:
        return bool(self.stop_string)

    def push(self, piece: bytes | str, *, last: bool = False) -> str:
        text = self._held + (piece if isinstance(piece, str) else self._utf8.decode(piece, last))
        if self._skip_space and text:
            text = text.removeprefix(" ")
            self._skip_space = False
        # The stop that ends first wins, so the result does not depend on where the tokens were cut.
        found = [(text.index(stop) + len(stop), text.index(stop)) for stop in self._stops if stop in text]
        if found:
            end, start = min(found)
            self.stop_string = text[start:end]
            self._held = ""
            return text[:start]
        safe = len(text) if last else safe_length(text, self._stops)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        return "" if self.stopped else self.push(b"", last=True)


def safe_length(text: str, markers: Sequence[str]) -> int:
    """How much of `text` stands before any ending that could grow into one of the markers."""
    longest = max(map(len, markers), default=0)
    starts = range(max(0, len(text) - longest), len(text))
    return next((at for at in starts if any(marker.startswith(text[at:]) for marker in markers)), len(text))
