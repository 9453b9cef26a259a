"""ChatGLM-6B's text: its tokenizer, its rounds, and the tidying that its users expect of an answer."""

import re
from collections.abc import Sequence
from pathlib import Path

from engines.models.pieces import open_sentencepiece, piece_bytes
from engines.types.errors import Unavailable
from engines.types.messages import Tokens
from engines.types.requests import Generate
from engines.types.sampling import Sampling
from engines.worker.generation.output.answer_form import AnswerForm
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.prompt.builder import PromptBuilder, PromptPart
from engines.worker.generation.runner import TextRunner

POSITIONS = 2048
DEFAULTS = Sampling(temperature=0.95, top_p=0.7)
# A first question goes bare. The model knows no system role, so such text simply comes first.
TEMPLATE = (
    "{% set round = namespace(number=0) %}"
    "{% if messages | length == 1 %}{{ messages[0].content }}{% else %}"
    "{% for m in messages %}"
    "{% if m.role == 'user' %}[Round {{ round.number }}]\n问：{% set round.number = round.number + 1 %}"
    "{% elif m.role == 'assistant' %}答：{% endif %}{{ m.content }}\n"
    "{% endfor %}答：{% endif %}"
)

_SPACES = {"<n>": "\n", "<|tab|>": "\t", **{f"<|blank_{count}|>": " " * count for count in range(2, 81)}}
_SPACE_NAMES = {text: name for name, text in _SPACES.items()}
_CONTROLS = ("[gMASK]", "<sop>", "<eop>", "[MASK]", "[sMASK]", "<unused_0>", "<ENC>", "<dBLOCK>")
_CONTROL = re.compile(f"({'|'.join(map(re.escape, _CONTROLS[:3]))})")
# Just inside each name that SentencePiece would take for the token itself.
_INSIDE_NAME = re.compile(rf"(?<=[<\[])(?={'|'.join(re.escape(name[1:]) for name in (*_SPACES, *_CONTROLS))})")

_PLACEHOLDER = "[[训练时间]]"  # the model writes this for the date of its training
_TRAINED = "2023年"
_FULL_WIDTH = dict(zip(",!:;?", "，！：；？", strict=True))
_BESIDE_HAN = re.compile(r"(?<=[\u4e00-\u9fff])[,!:;?]|[,!:;?](?=[\u4e00-\u9fff])")
_STARTS = "|".join(re.escape(_PLACEHOLDER[:length]) for length in range(len(_PLACEHOLDER)))
_UNDECIDED = re.compile(rf"(?:[,!:;?]|{_STARTS})\Z")


class ChatGlmVocabulary:
    """A SentencePiece model in which newlines, tabs and runs of spaces are tokens with names."""

    adds_bos = False

    def __init__(self, path: Path) -> None:
        pieces = open_sentencepiece(path)
        self._pieces = pieces
        self.size: int = pieces.vocab_size()
        ids = {name: pieces.piece_to_id(name) for name in _CONTROLS}
        self.control_tokens = {name: token for name, token in ids.items() if token != pieces.unk_id()}
        missing = [name for name in _CONTROLS[:3] if name not in self.control_tokens]
        if missing:
            raise Unavailable(f"{path.name} is not ChatGLM-6B's tokenizer: it lacks {missing[0]}.")
        self.bos: int | None = self.control_tokens["<sop>"]
        self.eos: int | None = self.control_tokens["<eop>"]

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        ids: list[int] = []
        for index, part in enumerate(_CONTROL.split(text) if special else [text]):
            if index % 2:
                ids.append(self.control_tokens[part])
                continue
            for run in _INSIDE_NAME.split(part):
                ids += self._encode(run, opening=not ids)
        return ids

    def piece(self, token: int, *, special: bool = False) -> bytes:
        pieces = self._pieces
        name: str = pieces.id_to_piece(token)
        if name in self.control_tokens or pieces.is_control(token) or pieces.is_unknown(token):
            return name.encode() if special else b""
        return piece_bytes(_SPACES.get(name, name))

    def ends_text(self, token: int) -> bool:
        return token == self.eos

    def _encode(self, text: str, *, opening: bool) -> list[int]:
        text = re.sub(r"[\n\t]| {2,80}", lambda match: _SPACE_NAMES[match[0]], text)
        if opening:
            return list(self._pieces.encode(text))
        # SentencePiece puts a space before a text. Here a newline takes it, and both are dropped.
        ids = self._pieces.encode("<n>" + text)
        return list(ids[ids.index(self._pieces.piece_to_id("<n>")) + 1 :])


class ChatGlmPromptBuilder(PromptBuilder):
    def _finish(self, parts: list[PromptPart]) -> list[PromptPart]:
        """The model answers by filling in [gMASK], from <sop> on."""
        parts = super()._finish(parts)
        mask = self._vocabulary.control_tokens["[gMASK]"]
        start = self._vocabulary.control_tokens["<sop>"]
        written = any(isinstance(part, Tokens) and start in part.ids for part in parts)
        return parts if written or not parts else [*parts, Tokens((mask, start))]


class TidyStream(TextStream):
    """Also holds back an ending that the next character could change."""

    def __init__(self, stops: Sequence[str]) -> None:
        super().__init__(stops, skip_space=True)
        self._before = ""  # the last character that was passed on
        self._undecided = ""

    def push(self, piece: bytes | str, *, last: bool = False) -> str:
        new = piece if isinstance(piece, str) else self._utf8.decode(piece, last)
        text = self._before + (self._undecided + new).replace(_PLACEHOLDER, _TRAINED)
        start = len(self._before)
        undecided = _UNDECIDED.search(text, start)
        end = undecided.start() if undecided and not last else len(text)
        self._before = text[:end][-1:]
        self._undecided = text[end:]
        return super().push(_BESIDE_HAN.sub(lambda match: _FULL_WIDTH[match[0]], text)[start:end], last=last)


class ChatGlmRunner(TextRunner):
    """Tidies an answer's text, unless it is JSON, which full-width commas would break."""

    def _text(self, request: Generate, form: AnswerForm) -> TextStream:
        exact = request.raw or form.constrained
        return super()._text(request, form) if exact else TidyStream(request.sampling.stop)
