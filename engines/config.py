"""Settings from a TOML file, the environment and flags, in rising order of precedence."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.page import Examples, LabExample, SpeechExample, VisionExample
from engines.types.roles import ROLES
from engines.types.sampling import Sampling
from engines.types.setting_values import DATASET_PREFIX
from engines.types.settings import ModelSettings, Settings

CONFIG_VERSION = 1
DEFAULT_CONFIG = Path(__file__).resolve().parents[1] / "quartet.toml"  # beside app.py
GRADIO_VARIABLES = {"host": "GRADIO_SERVER_NAME", "port": "GRADIO_SERVER_PORT", "share": "GRADIO_SHARE"}
TABLES = ("limits", "models", "examples")
PATHS = ("logo", "cache_dir", "llama_lib", "onnx_profile", "sophgo_library", "sophgo_tokenizer")
MODEL_NAMES = (*ROLES, "ocr", "compare", "draft", "base", "projector", "loras")  # a path is one kind of name
EXAMPLE_KINDS = {"speech": SpeechExample, "vision": VisionExample, "lab": LabExample}


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str] = os.environ) -> Settings:
    """`flags` maps names of settings, and `config`, to values; None means not given."""
    given = {entry.name: flags[entry.name] for entry in fields(Settings) if flags.get(entry.name) is not None}
    path = flags.get("config") or environment.get("QUARTET_CONFIG")
    path = path or (DEFAULT_CONFIG if DEFAULT_CONFIG.is_file() else None)
    gradio = {name: environment[key] for name, key in GRADIO_VARIABLES.items() if environment.get(key)}
    from_file = read_config(Path(path).expanduser()) if path else {}
    return _settings(gradio | from_file | _from_environment(environment) | given)


def read_config(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read the config file {path.name}: {error.strerror}.") from None
    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"The config file {path.name} is not in UTF-8. Save it again in that encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"The config file {path.name} is not valid TOML: {error}.") from None
    version = values.pop("version", CONFIG_VERSION)
    if version != CONFIG_VERSION:
        raise BadInput(f"The config file has version {version!r}; this Quartet reads version {CONFIG_VERSION}.")
    values = _known(values, Settings, "the config file")
    # So that a folder with a config file, its pictures and its models works from anywhere.
    _anchor(values, path)
    if isinstance(models := values.get("models"), dict):
        tables = {name: _anchor(_model_table(name, table), path) for name, table in models.items()}
        values["models"] = {_model_beside(path, name): table for name, table in tables.items()}
    if isinstance(place := values.get("feedback"), str) and place and not place.startswith(DATASET_PREFIX):
        values["feedback"] = str(_beside(path, place))
    if "examples" in values:
        values["examples"] = _examples(values["examples"], path)
    return values


def _beside(config: Path, file: str) -> Path:
    return config.absolute().parent / Path(file).expanduser()


def _anchor(table: dict[str, Any], config: Path) -> dict[str, Any]:
    for name, value in table.items():
        if name in PATHS and isinstance(value, str):
            table[name] = _beside(config, value)
        elif name in MODEL_NAMES:
            table[name] = _model_beside(config, value)
    return table


def _model_beside(config: Path, name: Any) -> Any:
    """For a name, or a list or a table of them. One is a path if it begins with a dot, or is found beside the file.

    In the config file's own folder it stays as written, and so still matches the same name in a flag.
    """
    if isinstance(name, list):
        return [_model_beside(config, each) for each in name]
    if isinstance(name, dict):
        return {key: _model_beside(config, each) for key, each in name.items()}
    if not isinstance(name, str) or name.lower() in ("", "none") or config.parent.samefile(Path.cwd()):
        return name
    if name.startswith("sophgo:"):
        return f"sophgo:{_beside(config, name.removeprefix('sophgo:'))}"
    with_or_without_quant = (config.parent / path for path in (name, name.rpartition(":")[0] or name))
    is_path = name.startswith(".") or any(map(os.path.exists, with_or_without_quant))
    return str(_beside(config, name)) if is_path else name


def _examples(table: object, config: Path) -> dict[str, Any]:
    """An example of a file may be that file's name alone."""
    by_tab = _known(table, Examples, "[examples]")
    for tab, kind in EXAMPLE_KINDS.items():
        if isinstance(by_tab.get(tab), list):
            tables = ({"file": entry} if isinstance(entry, str) else entry for entry in by_tab[tab])
            by_tab[tab] = [_known(entry, kind, f"an example of {tab}") for entry in tables]
            for example in by_tab[tab]:
                if isinstance(example.get("file"), str):
                    example["file"] = _beside(config, example["file"])
    return by_tab


def _from_environment(environment: Mapping[str, str]) -> dict[str, Any]:
    names = (setting.name for setting in fields(Settings) if setting.name not in TABLES)
    values: dict[str, Any] = {name: v for name in names if (v := environment.get(f"QUARTET_{name.upper()}"))}
    for name in values.keys() & {"chat", "voice", "compare"}:
        values[name] = values[name].split(",")
    return values


def _known(table: object, kind: type, where: str) -> dict[str, Any]:
    """A table's entries under their field names. A misspelt one is refused, since it would do nothing."""
    if not isinstance(table, dict):
        raise BadInput(f"Expected a table for {where}.")
    names = [setting.name for setting in fields(kind)]
    entries = {key.replace("-", "_").lower(): value for key, value in table.items()}
    if unknown := [key for key in entries if key not in names]:
        key = unknown[0]
        hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(key, names, 1))
        raise BadInput(f"Unknown setting {key} in {where}.{hint}")
    return entries


def _settings(values: dict[str, Any]) -> Settings:
    limits = _known(values.get("limits", {}), Limits, "[limits]")
    for name, limit in limits.items():
        if isinstance(limit, int | float) and limit < 1:
            raise BadInput(f"Bad value for limits.{name}: it should be at least 1.")
    if isinstance(models := values.get("models"), dict):
        values["models"] = {name: _model_table(name, table) for name, table in models.items()}
    values["limits"] = limits
    return Settings(**values)


def _model_table(name: str, table: object) -> dict[str, Any]:
    entries = _known(table, ModelSettings, f'[models."{name}"]')
    if "sampling" in entries:
        sampling = _known(entries["sampling"], Sampling, f'[models."{name}".sampling]')
        if isinstance(sampling.get("stop"), str):
            sampling["stop"] = [sampling["stop"]]
        entries["sampling"] = sampling
    return entries
