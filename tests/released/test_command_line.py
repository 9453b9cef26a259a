from pathlib import Path

import pytest

from app import parse_arguments
from engines.config import load_settings

# A setting's name, its text as a flag or a variable, and its value.
FLAGS = [
    ("chat", "a/b", ("a/b",)),
    ("vision", "none", None),
    ("speech", "c/d", "c/d"),
    ("host", "0.0.0.0", "0.0.0.0"),
    ("port", "8000", 8000),
    ("threads", "3", 3),
    ("context", "512", 512),
    ("gpu_layers", "7", 7),
    ("auth", "user:password", "user:password"),
    ("api_key", "key", "key"),
    ("cache_dir", "/cache", Path("/cache")),
    ("llama_lib", "/lib", Path("/lib")),
]
VARIABLES = [
    *FLAGS,
    ("chat", "a/b,c/d", ("a/b", "c/d")),
    ("share", "true", True),
    ("verbose", "1", True),
    ("memory_mb", "900", 900),
    ("trusted_proxies", "2", 2),
]


def settings_of(*arguments, **environment):
    return load_settings(vars(parse_arguments(arguments)), environment)


@pytest.mark.parametrize(("name", "text", "value"), FLAGS)
def test_flags(name, text, value):
    assert getattr(settings_of("--" + name.replace("_", "-"), text), name) == value


@pytest.mark.parametrize(("name", "text", "value"), VARIABLES)
def test_variables(name, text, value):
    assert getattr(settings_of(**{f"QUARTET_{name.upper()}": text}), name) == value


@pytest.mark.parametrize("name", ["share", "verbose"])
def test_switches(name):
    assert getattr(settings_of(f"--{name}"), name)
    assert not getattr(settings_of(f"--no-{name}", **{f"QUARTET_{name.upper()}": "1"}), name)


def test_gradios_own_variables():
    settings = settings_of(GRADIO_SERVER_NAME="::1", GRADIO_SERVER_PORT="81", GRADIO_SHARE="true")
    assert (settings.host, settings.port, settings.share) == ("::1", 81, True)


def test_the_config_file_is_named_by_flag_or_variable(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text("port = 82")
    assert settings_of("--config", str(path)).port == settings_of(QUARTET_CONFIG=str(path)).port == 82


@pytest.mark.parametrize("line", ["serve", "fetch", "doctor", "deploy owner/name --dry-run folder"])
def test_commands_take_flags_on_either_side(line):
    arguments = parse_arguments(["--chat", "a/b", *line.split(), "--chat", "c/d"])
    assert (arguments.command, arguments.chat) == (line.split()[0], ["a/b", "c/d"])


def test_no_command_serves():
    assert parse_arguments([]).command == "serve"
