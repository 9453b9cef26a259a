"""Settings as the TOML that config.py reads, for another machine."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from pathlib import Path
from typing import Any

import tomlkit

from engines.config import CONFIG_VERSION
from engines.types.roles import ROLES
from engines.types.settings import ModelSettings, Settings

# These say how this machine runs a server, and not what it serves.
THIS_MACHINE = {
    *("host", "port", "share", "allowed_hosts", "trusted_proxies", "verbose"),
    *("threads", "memory_mb", "gpu_layers", "cache_dir", "llama_lib"),
    *("onnx_providers", "onnx_profile", "sophgo_devices", "sophgo_library", "sophgo_tokenizer"),
}


class ConfigWriter:
    """Writes the models' names, and each other field that is not at its default. A new setting needs nothing here.

    `carry` takes a file that a setting names, and gives its path on the other machine.
    """

    def __init__(self, carry: Callable[[Path], str]) -> None:
        self._carry = carry
        self.left_out: set[str] = set()

    def text(self, settings: Settings, new_names: Mapping[str, str], options: Mapping[str, ModelSettings]) -> str:
        """Both mappings are by a model's name here, and have only the models that will be served there."""
        roles: dict[str, Any] = {}
        for role, traits in ROLES.items():
            if traits.takes_model:
                names = [new_names[name] for name in settings.names_of(role) if name in new_names] or ["none"]
                roles[role] = names if traits.several else names[0]
        models = {new_names[name]: self._table(own) for name, own in options.items()}
        others = self._table(settings, skip={*ROLES, "models"})
        if settings.compare:
            others["compare"] = [new_names[name] for name in settings.compare]
        if settings.ocr:
            others["ocr"] = new_names[settings.ocr]
        if settings.context is not Settings.context:  # once given, even the default overrides a model's own
            others = {"context": settings.context} | others
        return tomlkit.dumps({"version": CONFIG_VERSION, **roles, **others, **({"models": models} if models else {})})

    def _table(self, instance: Any, skip: Collection[str] = ()) -> dict[str, Any]:
        table = {}
        for setting in fields(instance):
            value = getattr(instance, setting.name)
            is_secret = not setting.repr
            if setting.name in skip or is_secret or value == _default(setting):
                continue
            if setting.name in THIS_MACHINE:
                self.left_out.add(setting.name)
            else:
                table[setting.name] = self._plain(value)
        return table

    def _plain(self, value: object) -> object:
        if is_dataclass(value):
            return self._table(value)
        if isinstance(value, Path):
            return self._carry(value)
        if isinstance(value, Mapping):
            return {str(key): self._plain(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(entry) for entry in value]
        return value


def _default(setting: Field[Any]) -> object:
    return setting.default if setting.default_factory is MISSING else setting.default_factory()
