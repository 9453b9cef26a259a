"""`convert` writes a file that answers as the name did."""

import json
import shutil

import pytest

from app import main
from engines import ModelSettings, Reply, Sampling
from engines.bundle.export import role_of
from tests.support import chat_only, greedy, spare_cache, tiny

TEMPLATE = "{% for message in messages %}{{ message.content }}|{% endfor %}"


def scores(quartet, model=None):
    reply = Reply().add(quartet.chat.stream("Name a colour.", greedy(1, logprobs=10), model=model))
    return reply.finished.prompt_tokens, pytest.approx([each.logprob for each in reply.tokens[0].top], abs=0.01)


def test_an_adapter_becomes_one_file_with_its_template_and_sampling(tmp_path, capsys):
    base = tiny.checkpoint(tmp_path / "base")
    (base / "generation_config.json").write_text(json.dumps({"do_sample": True, "top_p": 0.75}))
    adapter = tiny.adapter(tmp_path / "lora", base)
    (adapter / "chat_template.jinja").write_text(TEMPLATE)
    (config := tmp_path / "c.toml").write_text("""
        cache_dir = "cache"
        models."./lora:F32" = { system_prompt = "", sampling = { top_k = 7, max_tokens = 9 } }
    """)
    cache = spare_cache(tmp_path / "cache")
    main(["convert", f"{adapter}:F32", "--out", str(file := tmp_path / "tuned.gguf"), "--config", str(config)])
    assert "no place for system_prompt, sampling.max_tokens." in capsys.readouterr().out
    with chat_only(f"{adapter}:F32", ModelSettings(system_prompt=""), cache_dir=cache) as quartet:
        tokens, served = scores(quartet)
        shutil.rmtree(base)
        written = quartet.pool.add(str(file), "chat")
        assert (tokens, served.expected) == scores(quartet, written.name)
        assert written.info.sampling == Sampling(temperature=1, top_k=7, top_p=0.75, min_p=0)


@pytest.mark.parametrize(
    ("out", "cause"), [("config.json", "exists"), ("no/m.gguf", "does not exist"), ("m.bin", r"end with \.gguf")]
)
def test_a_bad_place_is_refused_before_any_work(tmp_path, out, cause):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(SystemExit, match=cause):
        main(["convert", str(tmp_path), "--out", str(tmp_path / out)])


@pytest.mark.parametrize(("model_type", "role"), [("whisper", "speech"), ("smolvlm", "vision"), ("gemma3", "chat")])
def test_a_checkpoint_tells_its_role(tmp_path, model_type, role):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    (tmp_path / "model.safetensors").touch()
    assert role_of(str(tmp_path), tmp_path) == role
