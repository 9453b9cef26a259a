"""Choosing among the files of repositories that are laid out like real ones."""

from types import SimpleNamespace

import pytest

from engines import Unavailable
from engines.models.selection import select

ACCESSORIES = "mtp-m-Q8_0.gguf eagle3-Q8_0.gguf dflash-m.gguf MTP/dspark-F16.gguf imatrix_a.gguf m.imatrix.gguf"
WHISPERS = "ggml-base.bin ggml-base.en.bin ggml-large-v3.bin ggml-large-v3-turbo.bin ggml-large-v3-turbo-q5_0.bin"
GRAPHS = "onnx/model.onnx onnx/model_q4.onnx onnx/model_fp16.onnx"


def choose(files, role="chat", named=None, quant=None):
    return select(SimpleNamespace(label="o/r", files=sorted(files.split())), named, quant, role, None)


@pytest.mark.parametrize(
    "model", ["model-name-MXFP4.gguf", "model-UD-Q4_K_XL.gguf", "Model-MTP-Q2_K.gguf", "model-IQ3_M-imatrix.gguf"]
)
def test_draft_heads_and_importance_matrices_are_not_the_model(model):
    assert choose(f"{ACCESSORIES} {model}").files == [model]


@pytest.mark.parametrize(
    ("files", "role", "quant", "chosen"),
    [
        ("m-UD-IQ1_S.gguf m-UD-Q4_K_XL.gguf m-BF16.gguf", "chat", None, "m-UD-Q4_K_XL.gguf"),
        ("m-Q8_0.gguf m-UD-Q4_K_XL.gguf", "chat", "ud-q4_k_xl", "m-UD-Q4_K_XL.gguf"),
        ("m-bf16.gguf model-fp16.gguf", "chat", "F16", "model-fp16.gguf"),
        ("m-bf16.gguf model-f16.gguf", "chat", "FP16", "model-f16.gguf"),
        (WHISPERS, "speech", "large-v3-turbo", "ggml-large-v3-turbo.bin"),
        (WHISPERS, "speech", "large-v3", "ggml-large-v3.bin"),
        (WHISPERS, "speech", "base.en", "ggml-base.en.bin"),
        (GRAPHS, "chat", None, "onnx/model_q4.onnx"),
        (GRAPHS, "embedding", None, "onnx/model.onnx"),
        (f"{GRAPHS} config.json m.gguf", "speakers", None, "onnx/model.onnx"),
    ],
)
def test_the_file_of_a_type(files, role, quant, chosen):
    assert choose(files, role, quant=quant).files == [chosen]


@pytest.mark.parametrize("weights", ["m.gguf", "onnx/model.onnx"])
def test_an_encoders_pooling_comes_along(weights):
    selection = choose(f"{weights} modules.json 1_Pooling/config.json", "embedding")
    assert selection.side_files.keys() == {"modules.json", "1_Pooling/config.json"}


def test_a_folder_narrows_the_choice_but_the_projector_may_lie_outside():
    parts = ["Q4/m-00001-of-00002.gguf", "Q4/m-00002-of-00002.gguf"]
    selection = choose(f"m-Q8_0.gguf mmproj-F16.gguf {' '.join(parts)}", "vision", named="Q4")
    assert (selection.files, selection.projector) == (parts, "mmproj-F16.gguf")


@pytest.mark.parametrize(
    ("files", "named", "cause"),
    [
        (ACCESSORIES, None, "holds neither"),
        ("m.gguf", "Q4", "Q4 is missing"),
        ("m-00001-of-00002.gguf", None, "00002-"),
    ],
)
def test_what_is_lacking_is_named(files, named, cause):
    with pytest.raises(Unavailable, match=cause):
        choose(files, named=named)
