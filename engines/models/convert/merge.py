"""A checkpoint with a LoRA added into its weights."""

import re

import numpy as np
from numpy.typing import NDArray

from engines.models import peft
from engines.models.convert import lora
from engines.models.convert.checkpoint import Checkpoint
from engines.models.sources import Source

# What a layer's name begins with depends on the class that was trained, and on the version of transformers.
_WRAPPERS = re.compile(r"\A(?:(?:model|language_model|text_model|transformer)\.)+")


class MergedCheckpoint(Checkpoint):
    """The adapter is one that its base has loaded, and so is known to fit."""

    def __init__(self, base: Checkpoint, files: Source) -> None:
        vars(self).update(vars(base))
        self._adapter = adapter = lora.read(files)
        self._config = adapter.json(peft.CONFIG)
        halves = filter(None, map(lora.HALF.fullmatch, adapter.shapes))
        self._halves = {(_WRAPPERS.sub("", half["module"]), half["side"]): half[0] for half in halves}

    def tensor(self, name: str) -> NDArray[np.float32]:
        weights = super().tensor(name)
        module = _WRAPPERS.sub("", name).removesuffix(".weight")
        if (module, "A") not in self._halves:
            return weights
        a, b = (self._adapter.tensor(self._halves[module, side]) for side in "AB")
        change = np.float32(lora.alpha(self._config) / len(a)) * b @ a
        return weights + (change.T if self.config["model_type"] == "gpt2" else change)  # [inputs, outputs] there
