from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import BadInput, ModelSettings, Sampling, Settings
from engines.config import load_settings
from engines.models.names import HubName, LocalName, PrefixedName, display_name, parse_name
from engines.types.roles import ROLES
from native.cpu import usable_cores

CONFIG = 'version = 1\nchat = ["a/b", "c/d"]\nport = 1\ncontext = 128\n[models."c/d"]\nkv-type = "q8_0"\n'
word = st.from_regex(r"[a-z0-9]([_.-]?[a-f0-9]){0,4}", fullmatch=True)  # the Hub allows no "..", "--" or ".git"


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_file_is_utf_8_and_never_guessed_at(tmp_path, encoding):
    (path := tmp_path / "c.toml").write_text('title = "Help desk 👩‍💻"', encoding)
    assert load_settings({"config": path}, {}).title == "Help desk 👩‍💻"
    path.write_text('title = "Café"', "cp1252")
    with pytest.raises(BadInput, match="not in UTF-8"):
        load_settings({"config": path}, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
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
    monkeypatch.delenv("CPU_CORES", raising=False)
    (tmp_path / "cpu.max").write_text("150000 100000")
    assert usable_cores(tmp_path) == 1
    monkeypatch.setenv("CPU_CORES", "1")
    assert usable_cores(tmp_path / "none") == 1


def test_efficiency_cores_are_left_out(tmp_path, monkeypatch):
    monkeypatch.delenv("CPU_CORES", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 12)
    assert usable_cores(tmp_path, tmp_path) == 12
    (tmp_path / "cpu_core").mkdir()
    (tmp_path / "cpu_core/cpus").write_text("0-5,6,7\n")
    for thread in range(8):
        (topology := tmp_path / f"system/cpu/cpu{thread}/topology").mkdir(parents=True)
        (topology / "thread_siblings_list").write_text(f"{thread & ~1}-{thread | 1}\n")
    assert usable_cores(tmp_path, tmp_path) == 4


def test_a_programs_settings_are_understood_or_refused():
    assert Settings(chat="owner/repo").chat == Settings(chat=["owner/repo"]).chat == ("owner/repo",)
    assert Settings(cache_dir="~/models").cache_dir == Path.home() / "models"
    for name, value in {"threads": 0, "auth": "nocolon", "chat": 5, "tabs": ["talk"], "accent": "url(x)"}.items():
        with pytest.raises(BadInput, match=name):
            Settings(**{name: value})
    with pytest.raises(BadInput, match="kv_type"):
        ModelSettings(kv_type="q1")


def test_only_the_shown_tabs_bring_their_default_models():
    def served(**flags):
        settings = load_settings(flags, {})
        return [role for role in ROLES if settings.names_of(role)]

    assert served() == ["chat", "vision", "speech", "embedding", "reranker", "speakers", "voice"]
    assert served(tabs="chat") == ["chat", "embedding", "reranker", "voice"]
    assert served(tabs="Speech, vision") == ["vision", "speech", "speakers", "voice"]
    assert served(tabs="vision", speech="openai/whisper-base") == ["vision", "speech", "voice"]
    with pytest.raises(BadInput, match="speech has no model"):
        served(tabs="speech", speech="none")


def test_a_page_and_a_models_sampling_from_a_file(tmp_path):
    (path := tmp_path / "c.toml").write_text("""
        accent = "Crimson"
        logo = "art/logo.png"
        examples = { chat = ["Hi"], speech = ["a.wav"], vision = [{ file = "b.png", question = "What?" }] }
        models."a/b".sampling = { temperature = 0, stop = "END", logit_bias = { 30 = -5 } }
    """)
    settings = load_settings({"config": path}, {})
    assert (settings.accent, settings.logo) == ("#dc143c", tmp_path / "art/logo.png")
    assert settings.examples.files == [tmp_path / "a.wav", tmp_path / "b.png"]
    assert settings.for_model("a/b").sampling == Sampling(temperature=0, stop=("END",), logit_bias={30: -5})


def test_paths_count_from_the_config_file(tmp_path, monkeypatch):
    (tmp_path / "runs/lora").mkdir(parents=True)
    (path := tmp_path / "c.toml").write_text("""
        chat = ["runs/lora:F16", "./gone", "a/b", "sophgo:m.bmodel", "openai:http://127.0.0.1:1/v1#m"]
        cache_dir = "cache"
        models."runs/lora:F16" = { base = "../base", projector = "mmproj.gguf", loras = { own = "runs/lora" } }
    """)
    settings = load_settings({"config": path}, {})
    here = [f"{tmp_path}/runs/lora:F16", f"{tmp_path}/gone", "a/b", f"sophgo:{tmp_path}/m.bmodel"]
    assert (list(settings.chat[:4]), settings.chat[4][:7]) == (here, "openai:")
    assert settings.cache_dir == tmp_path / "cache"
    own = settings.for_model(here[0])
    assert (own.base, own.projector, own.loras) == (f"{tmp_path}/../base", "mmproj.gguf", {"own": here[0][:-4]})
    monkeypatch.chdir(tmp_path)
    assert load_settings({"config": path, "chat": ["runs/lora:F16"]}, {}).for_model("runs/lora:F16").base == "../base"


def test_the_default_chat_model_has_a_longer_context_unless_one_is_given():
    def context(**flags):
        settings = load_settings(flags, {})
        return [settings.for_model(name).context for name in settings.chat]

    assert context() == [8192, 4096]
    assert context(context="4096") == [4096, 4096]


def test_the_models_to_compare_are_served_and_a_feedback_folder_counts_from_the_config_file(tmp_path):
    (path := tmp_path / "c.toml").write_text('compare = ["a/b", "c/d"]\nfeedback = "votes"')
    settings = load_settings({"config": path}, {})
    assert (settings.chat, settings.feedback, settings.feedback_dataset) == (("a/b", "c/d"), f"{tmp_path}/votes", None)
    settings = load_settings(
        {"chat": ["c/d", "e/f"]}, {"QUARTET_COMPARE": "a/b,c/d", "QUARTET_FEEDBACK": "hf:me/votes"}
    )
    assert (settings.chat, settings.feedback_dataset) == (("c/d", "e/f", "a/b"), "me/votes")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"compare": ["a/b", "a/b"]}, "two different models"),
        ({"feedback": "hf:votes"}, "hf:OWNER/DATASET"),
        ({"feedback_key": "short"}, "at least 16"),
        ({"feedback_key": "k" * 16, "auth": f"me:{'k' * 16}"}, "must differ"),
    ],
)
def test_a_bad_setting_of_comparisons_or_feedback_is_refused(values, cause):
    with pytest.raises(BadInput, match=cause):
        Settings(**values)
