"""The prompts of an inspection, as spans."""

from collections.abc import Callable, Generator, Sequence

from engines.types.errors import BadInput
from engines.types.inspection import InspectedPrompt
from engines.types.messages import Picture, Span
from engines.types.model import WorkerSpec
from engines.types.sampling import Sampling
from engines.worker.generation.checks import check_spans
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.prompt.builder import PromptBuilder, PromptPart
from engines.worker.generation.prompt.tiles import TileEncoder
from engines.worker.generation.prompt.turns import with_system_prompt


class PromptReader:
    """Makes of a prompt what a plain request would, so that the states are those behind its answer."""

    def __init__(
        self, spec: WorkerSpec, decoder: Decoder, width: int, builder: PromptBuilder, tiles: TileEncoder | None
    ) -> None:
        self._spec = spec
        self._decoder = decoder
        self._width = width
        self._builder = builder
        self._tiles = tiles

    def read(
        self, prompts: Sequence[InspectedPrompt], visitor: str, threads: Callable[[], int]
    ) -> Generator[object, None, list[list[Span]]]:
        """Every prompt's size is checked before any picture is encoded."""
        built = [self._build(prompt) for prompt in prompts]
        spans = []
        for parts in built:
            if self._tiles:
                expanded, _ = yield from self._tiles.expand(parts, visitor, threads)
            else:
                expanded = [part for part in parts if not isinstance(part, Picture)]
            spans.append(expanded)
        return spans

    def _build(self, prompt: InspectedPrompt) -> list[PromptPart]:
        check_spans(prompt.parts, self._decoder, self._width)
        if prompt.raw:
            parts = self._builder.raw(prompt.parts)
        else:
            request = with_system_prompt(prompt.answered_by(Sampling()), self._spec, self._builder.template)
            parts = self._builder.chat(request.messages).parts
        self._check_size(sum(map(self._size, parts)))
        return parts

    def _size(self, part: PromptPart) -> int:
        if isinstance(part, Picture):
            return self._tiles.size(part) if self._tiles else 0
        return len(part)

    def _check_size(self, size: int) -> None:
        if not size:
            raise BadInput("The prompt is empty.")
        self._spec.limits.check("lab_tokens", size, "The prompt takes {} tokens")
        capacity = self._decoder.capacity
        # Past a sliding window llama.cpp reuses cells, and a column of attention is no longer a position.
        most = min(capacity.context, capacity.sliding_window or capacity.context)
        if size > most:
            raise BadInput(f"The prompt takes {size:,} tokens, and this model can be watched over {most:,}.")
