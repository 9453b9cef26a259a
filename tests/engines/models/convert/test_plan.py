"""What is refused, how early, and that a conversion is made once."""

import hashlib
import json
from types import SimpleNamespace

import pytest

from engines import Unavailable
from engines.models.convert.plan import check_convertible, convert
from engines.models.convert.text_config import context_length, text_config
from engines.models.sources import Folder
from tests.support import tiny
from tests.support.tiny_layouts import layout


class WatchedFolder(Folder):
    def __init__(self, root):
        super().__init__(root)
        self.fetched = set()

    def fetch(self, file):
        self.fetched.add(file)
        return super().fetch(file)

    def revision(self, files):
        return "0" * 40  # as on the Hub, where it takes no download


def converted(source, cache_dir):
    return convert(source, None, SimpleNamespace(role="chat", cache_dir=cache_dir), lambda _: None).weights[0]


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("llama", {"model_type": "gpt_neox"}, '"gpt_neox". For chat, these convert: llama, mistral'),
        ("llama", {"model_type": None}, "null"),
        ("llama", {"model_type": "smolvlm", "text_config": {"model_type": "olmo"}}, 'language model is "olmo"'),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, 'RoPE scaling of the kind "dynamic"'),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}}, "YaRN's beta_fast = 8"),
        ("llama", {"hidden_act": "relu2"}, 'hidden_act = "relu2"'),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor = 0.5"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "already quantised"),
        ("llama", {"quantization": {"group_size": 64, "bits": 4}}, "already quantised"),
        ("qwen3", {"architectures": ["Qwen3ForSequenceClassification"]}, "writes no text"),
        ("granite", {"model_type": "granitemoe"}, '"granitemoe"'),
        ("granite-mamba", {"mamba_expand": 3}, "mamba_expand = 3"),
        ("granite-mamba", {"time_step_limit": [0, 0.1]}, "time_step_limit"),
        ("qwen3_5_text", {"linear_value_head_dim": 64}, "linear_value_head_dim = 64"),
        ("ministral3", {"rope_parameters": {"rope_type": "yarn", "mscale": 0.7}}, "YaRN's mscale = 0.7"),
        ("granitemoehybrid", {"num_local_experts": 64}, "num_local_experts = 64"),
        ("granitemoehybrid", {"position_embedding_type": "nope"}, '"nope"'),
        ("gemma2", {"query_pre_attn_scalar": 7}, "query_pre_attn_scalar = 7"),
        ("gemma2", {"final_logit_softcapping": None}, "final_logit_softcapping = null"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "use_bidirectional_attention = true"),
        ("smollm3", {"no_rope_layers": [1, 0, 1, 0]}, "no_rope_layers"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx = true"),
    ],
)
def test_a_refusal_takes_only_the_config_and_gives_a_way_round(tmp_path, kind, change, cause):
    (tmp_path / "config.json").write_text(json.dumps(layout(kind)[0] | change))
    (tmp_path / "model.safetensors").touch()
    source = WatchedFolder(tmp_path)
    with pytest.raises(Unavailable, match="GGUF") as refusal:
        converted(source, tmp_path)
    assert cause in str(refusal.value)
    assert source.fetched == {"config.json"}


@pytest.mark.parametrize("change", [{"num_hidden_layers": "four"}, {"rope_scaling": "linear"}, {"architectures": [1]}])
def test_a_malformed_config_is_named(change):
    with pytest.raises(Unavailable, match=r"config\.json holds a value of the wrong kind"):
        check_convertible(layout("llama")[0] | change, "chat")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "has no tokenizer"),
        ({"tokenizer.json": '{"model": {"type": "Unigram"}}'}, "Unigram, not BPE"),
        ({"tokenizer.json": '{"model": {"vocab": {}, "merges": []}}'}, "splitting words"),
        ({"tokenizer.model": "\nZ cut short"}, "not a SentencePiece model"),
        ({"tokenizer.model": ""}, "not a whole BPE model"),
    ],
)
def test_a_tokenizer_is_refused_before_the_weights_are_fetched(tmp_path, files, cause):
    for name, text in (files | {"config.json": json.dumps(layout("llama")[0]), "model.safetensors": ""}).items():
        (tmp_path / name).write_text(text)
    source = WatchedFolder(tmp_path)
    with pytest.raises(Unavailable, match=cause):
        converted(source, tmp_path / "cache")
    assert "model.safetensors" not in source.fetched


def test_a_config_that_leaves_out_transformers_defaults(tmp_path):
    """As SmolVLM2-2.2B's does."""
    sizes = {"model_type": "llama", "hidden_size": 64, "num_hidden_layers": 4, "head_dim": 2}
    folder = tiny.checkpoint(tmp_path / "m")
    (folder / "config.json").write_text(json.dumps({"model_type": "smolvlm", "text_config": sizes}))
    _, config = text_config(json.loads((folder / "config.json").read_text()))
    assert (config["num_attention_heads"], config["num_key_value_heads"]) == (32, 32)
    assert converted(Folder(folder), tmp_path).exists()


@pytest.mark.parametrize(("kind", "tokens"), [("gemma2", 4096), ("mistral", 512), ("phi3", 2047), ("phi-4-mini", 256)])
def test_the_context_ends_where_llama_cpp_would_part_from_transformers(kind, tokens):
    _, config = text_config(layout(kind)[0])
    assert context_length(config) == tokens


def test_a_folder_converted_by_the_first_release_is_not_converted_again(tmp_path):
    folder = tiny.checkpoint(tmp_path / "m")
    for unused in ("tokenizer.model", "vocab.json", "merges.txt", "special_tokens_map.json"):
        (folder / unused).touch()
    hashed = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    stamps = [(name, (folder / name).stat().st_size, (folder / name).stat().st_mtime_ns) for name in hashed]
    revision = hashlib.sha256(repr((folder, stamps)).encode()).hexdigest()[:12]
    earlier = tmp_path / f"converted/m/{revision}-Q8_0-v1/model.gguf"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("converted earlier")
    assert converted(Folder(folder), tmp_path).read_text() == "converted earlier"
