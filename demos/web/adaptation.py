"""Steering, adapters and ablation as JSON, which the routes take and the page passes from the lab to a chat."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from demos.web import Json
from demos.web.base64_data import from_base64
from engines import BadInput, Lora, Steering, TooLarge
from engines.internal import load_vector, save_rows

MAX_STEERING_VALUES = 2**20  # a vector for each of 128 layers, in a model of width 8,192


def read_adaptation(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments for Sampling, from the fields `steering`, `lora` and `ablate`."""
    steering = []
    values = 0
    for entry in _entries(fields, "steering"):
        steering.append(_steering(entry))
        values += len(steering[-1].vector)
        if values > MAX_STEERING_VALUES:
            raise TooLarge(f"The steering vectors have more than {MAX_STEERING_VALUES:,} values together.")
    return {
        "steering": tuple(steering),
        "lora": tuple(map(_lora, _entries(fields, "lora"))),
        "ablate": tuple(_entries(fields, "ablate")),
    }


def write_adaptation(steering: Sequence[Steering], lora: Sequence[Lora], ablate: Sequence[str] = ()) -> Json:
    return {
        "steering": [{"data": npy_base64(each.vector), "layer": each.layer, "scale": each.scale} for each in steering],
        "lora": [{"name": each.name, "scale": each.scale} for each in lora],
        "ablate": list(ablate),
    }


def npy_base64(array: Any) -> str:
    return base64.b64encode(save_rows(array)).decode()


def _entries(fields: Mapping[str, Any], name: str) -> list[Any]:
    entries = fields.get(name) or []
    if not isinstance(entries, list):
        raise BadInput(f"{name} must be a list.")
    return entries


def _steering(entry: Any) -> Steering:
    match entry:
        case {"data": str(data), "layer": layer}:
            return Steering(load_vector(from_base64(data, "steering")), layer, entry.get("scale", 1.0))
    raise BadInput("Each entry of steering needs data, a .npy file in base64, and a layer.")


def _lora(entry: Any) -> Lora:
    match entry:
        case {"name": name}:
            return Lora(name, entry.get("scale", 1.0))
    raise BadInput("Each entry of lora needs a name.")
