"""An output head stays at 16 bits where 8 would harm it."""

from types import SimpleNamespace

from gguf import GGMLQuantizationType as Type
from safetensors.numpy import load_file, save_file

from engines import ModelSettings
from engines.models import resolve
from engines.models.files import ModelFiles
from engines.models.hub import HubUnreachable
from engines.models.sources import Folder
from engines.models.store import NameRecord
from native.llama.gguf_index import map_tensor
from tests.support import tiny


def spec(name, cache_dir):
    return SimpleNamespace(name=str(name), role="chat", options=ModelSettings(), cache_dir=cache_dir, refresh=False)


def types(name, cache_dir):
    weights = resolve.resolve(spec(name, cache_dir), lambda _: None).weights[0]
    return [Type(map_tensor(weights, f"{tensor}.weight").ggml_type).name for tensor in ("output", "token_embd")]


def test_a_sound_head_stays_at_8_bits(tmp_path):
    assert types(tiny.checkpoint(tmp_path / "m"), tmp_path) == ["Q8_0", "Q8_0"]


def test_a_head_that_reads_huge_values_is_kept_wide_and_an_earlier_conversion_is_replaced(
    tmp_path, monkeypatch, caplog
):
    folder = tiny.checkpoint(tmp_path / "m")
    tensors = load_file(folder / "model.safetensors")
    tensors["model.norm.weight"][::32] = 300
    tensors["lm_head.weight"][:, ::32] = 0
    save_file(tensors, folder / "model.safetensors")
    assert types(folder, tmp_path) == ["F16", "Q8_0"]

    [earlier] = tmp_path.glob("converted/m/*/model.gguf")
    NameRecord(tmp_path, "chat maker/m  v1").save(ModelFiles("llama", (earlier,)))

    def unreachable(*_):
        raise HubUnreachable("offline")

    monkeypatch.setattr(resolve, "Repository", unreachable)
    assert types("maker/m", tmp_path) == ["Q8_0", "Q8_0"]
    assert "visibly harm" in caplog.text
    monkeypatch.setattr(resolve, "Repository", lambda *_: Folder(folder))
    assert types("maker/m", tmp_path) == ["F16", "Q8_0"]
