import pytest

from engines import BadInput
from engines.models.names import HubName, display_name, parse_name

COMMIT = "1f" * 20


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("o/r:UD-Q4_K_XL", {"quant": "UD-Q4_K_XL"}),
        ("o/r:large-v3-turbo", {"quant": "large-v3-turbo"}),
        ("hf.co/o/r:q4_k_m", {"quant": "Q4_K_M"}),
        ("hf.co/o/r:latest", {}),
        ("hf://o/r/m.gguf", {"file": "m.gguf"}),
        ("https://huggingface.co/o/r/", {}),
        ("https://huggingface.co/o/r/tree/main", {}),
        ("https://huggingface.co/o/r/tree/main/Q4_K_M", {"file": "Q4_K_M"}),
        ("https://huggingface.co/o/r/resolve/main/a/m%2Bx.gguf?download=true", {"file": "a/m+x.gguf"}),
        (f"https://huggingface.co/o/r/blob/{COMMIT}/m.gguf", {"file": "m.gguf", "revision": COMMIT}),
        (f"https://huggingface.co/o/r/commit/{COMMIT}#d2h", {"revision": COMMIT}),
        ("https://huggingface.co/o/r/tree/refs%2Fpr%2F3/onnx", {"file": "onnx", "revision": "refs/pr/3"}),
        ("o/r@v1.0:F16", {"revision": "v1.0", "quant": "F16"}),
        ("o/r/tree/m.gguf", {"file": "tree/m.gguf"}),
    ],
)
def test_names_as_people_copy_them(text, parts):
    assert parse_name(text) == parse_name(display_name(text)) == HubName("o/r", **parts)


@pytest.mark.parametrize("text", ["gpt2", "o/r@", "o/r/../x", "o/r/a/%2e%2e", "hf.co/o", "https://example.invalid/o/r"])
def test_other_texts_are_refused(text):
    with pytest.raises(BadInput, match="not a model name"):
        parse_name(text)
