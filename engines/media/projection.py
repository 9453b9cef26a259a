"""Features from another model, taken to a language model's width by a saved linear layer."""

from pathlib import Path

import numpy as np

from engines.media.arrays import ArrayFile, as_matrix, check_rows, check_unpacked
from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.types.model import ModelInfo

File = bytes | Path


def project(features: File, matrix: File, bias: File | None, info: ModelInfo, limits: Limits) -> Floats:
    """One file may hold both the matrix and its bias, as a saved linear layer does."""
    width = info.width
    layer = ArrayFile(matrix, limits)
    feature_file = ArrayFile(features, limits)
    bias_file = None if bias is None else ArrayFile(bias, limits)
    check_unpacked(sum(file.unpacked_bytes for file in (layer, feature_file, bias_file) if file), limits)

    matrices = [name for name, outline in layer.outlines.items() if outline.ndim == 2]
    if len(matrices) != 1:
        raise BadInput(f"The projection's file must hold one matrix; it holds {len(matrices)}.")
    [name] = matrices
    feature_width = len(as_matrix(layer.outlines[name], width))
    check_rows(len(as_matrix(feature_file.outlines[feature_file.pick(None)], feature_width)), info.context)

    weights = as_matrix(layer.array(name), width)  # [features, width]
    if weights.shape == (width, width) and name.endswith("weight"):  # PyTorch's layout
        weights = weights.T
    inputs = as_matrix(feature_file.array(None), feature_width)
    rows = inputs.astype(np.float32, copy=False) @ weights.astype(np.float32, copy=False)
    beside = [layer.array(key) for key, outline in layer.outlines.items() if outline.ndim == 1]
    biases = [bias_file.array(None)] if bias_file else beside
    if len(biases) > 1 or any(array.size != width for array in biases):
        raise BadInput(f"The bias must be one array of {width} numbers; found {[a.size for a in biases][:12]}.")
    return np.asarray(rows + biases[0].astype(np.float32).ravel() if biases else rows)
