"""Holding a dataclass to its annotations, whether its values come from a file or from a program."""

from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from engines.types.errors import BadInput


def validate_fields(instance: Any) -> None:
    """For `__post_init__`: give each field its annotated type, or refuse it by name."""
    for name, adapter in _adapters(instance.__class__).items():
        try:
            value = adapter.validate_python(getattr(instance, name))
        except ValidationError as error:
            first = error.errors()[0]
            inner = [str(part) for part in first["loc"] if "constrained" not in str(part)]
            reason = first["msg"].removeprefix("Value error, ")
            raise BadInput(f"Bad value for {'.'.join([name, *inner])}: {reason}.") from None
        object.__setattr__(instance, name, value)


@cache
def _adapters(kind: type) -> dict[str, TypeAdapter[Any]]:
    return {name: TypeAdapter(hint) for name, hint in get_type_hints(kind, include_extras=True).items()}
