"""A text as token ids, or ids as their pieces, for a caller who builds prompts itself."""

import re

from engines.protocol.runner import JobSteps
from engines.types.events import Tokenized
from engines.types.messages import Tokens
from engines.types.requests import Tokenize
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.prompt.builder import PromptBuilder

# The text may be far longer than the context, so it is encoded in runs. No token spans the space between two words.
RUN = re.compile(r"(?s).{4096,}?(?:(?<=\w)(?= \w)|\Z)|.+")
WORD = "a"  # stands for the word before a run, so that the run is not encoded as the start of a text
PIECES_PER_STEP = 4096


def tokenized(request: Tokenize, builder: PromptBuilder, vocabulary: Vocabulary, context: int) -> JobSteps:
    ids: list[int] = []
    if isinstance(request.subject, Tokens):
        ids += request.subject.ids
    else:
        first, *others = RUN.findall(request.subject) or [""]
        for part in builder.raw([first], special=request.special, add_bos=request.add_bos):
            assert isinstance(part, Tokens)
            ids += part.ids
        for run in others:
            yield None
            ids += builder.tokens(WORD + run, special=request.special).ids[len(builder.tokens(WORD)) :]
    pieces: list[bytes] = []
    for start in range(0, len(ids), PIECES_PER_STEP):
        pieces += (vocabulary.piece(token, special=True) for token in ids[start : start + PIECES_PER_STEP])
        yield None
    yield Tokenized(
        tuple(ids), tuple(pieces), builder.text_of(vocabulary.bos), builder.text_of(vocabulary.eos), context
    )
