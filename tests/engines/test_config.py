from contextlib import suppress
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import BadInput, Settings
from engines.config import load_settings
from engines.models.names import HubName, LocalName, PrefixedName, display_name, parse_name
from native.cpu import usable_cores

CONFIG = 'version = 1\nchat = ["a/b", "c/d"]\nport = 1\ncontext = 128\n[models."c/d"]\nkv-type = "q8_0"\n'
word = st.from_regex(r"[a-z0-9]([a-z0-9_.-]{0,6}[a-z0-9])?", fullmatch=True)


@given(word, word, st.sampled_from([("", None, None), (":q4_k_m", None, "Q4_K_M"), ("/x/m.gguf", "x/m.gguf", None)]))
def test_hub_names(owner, repo, ending):
    assert parse_name(f"x{owner}/{repo}{ending[0]}") == HubName(f"x{owner}/{repo}", *ending[1:])


@given(st.text("ab./:\\#~ \0é", max_size=12))
def test_any_text_is_a_name_or_a_clear_error(text):
    with suppress(BadInput):
        parsed = parse_name(text)
        assert not isinstance(parsed, HubName) or ".." not in f"{parsed.repo}/{parsed.file}".split("/")


def test_local_and_prefixed_names_show_no_path_or_address(tmp_path):
    assert parse_name(f"{tmp_path}:f16") == LocalName(tmp_path, "F16")
    assert parse_name("sophgo:/models/a.bmodel") == PrefixedName("sophgo", "/models/a.bmodel")
    assert display_name(str(tmp_path)) == tmp_path.name
    assert display_name("openai:http://127.0.0.1:1/v1#big") == "big"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_beat_variables_which_beat_the_file(tmp_path, encoding):
    (path := tmp_path / "c.toml").write_bytes(CONFIG.replace("\n", "\r\n").encode(encoding))
    environment = {"QUARTET_PORT": "2", "QUARTET_CONTEXT": "256", "QUARTET_VISION": "none", "GRADIO_SERVER_NAME": "::1"}
    settings = load_settings({"config": path, "port": "3"}, environment)
    assert (settings.chat, settings.port, settings.vision, settings.host) == (("a/b", "c/d"), 3, None, "::1")
    assert (settings.for_model("c/d").kv_type, settings.for_model("c/d").context) == ("q8_0", 256)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("thread = 2", "Did you mean threads"), ("port = 0", "port"), ("version = 9", "version 9"), ("a =", "TOML")],
)
def test_config_mistakes_are_named(tmp_path, text, cause):
    (path := tmp_path / "c.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        load_settings({"config": path}, {})


values = st.recursive(
    st.integers() | st.booleans() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["images", "mmap", "x"]), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([field.name for field in fields(Settings)]), values, max_size=2))
def test_any_values_are_settings_or_a_clear_error(flags):
    with suppress(BadInput):
        assert load_settings(flags, {}).threads >= 1


def test_threads_follow_the_real_allowance(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("150000 100000")
    assert usable_cores(tmp_path) == 1
    monkeypatch.setenv("CPU_CORES", "1")
    assert usable_cores(tmp_path / "none") == 1
