"""A class as plain data: its bases, its fields in order, and its methods' parameters."""

import dataclasses
import inspect

SPECIAL_METHODS = ("__enter__", "__exit__", "__iter__", "__len__")
REQUIRED = "required"


def describe(kind):
    """Parameters are [name, kind, default]. A property has none, and a dataclass's fields are its `__init__`."""
    names = [name for name in dir(kind) if name in SPECIAL_METHODS or not name.startswith("_")]
    members = {name: inspect.getattr_static(kind, name) for name in names}
    methods = {name: _parameters(member) for name, member in members.items() if inspect.isfunction(member)}
    if dataclasses.is_dataclass(kind):
        methods["__init__"] = _parameters(kind.__init__)
    return {
        "bases": [base.__name__ for base in kind.__mro__[1:-1]],
        "properties": [name for name, member in members.items() if isinstance(member, property)],
        "methods": methods,
    }


def _parameters(function):
    _self, *parameters = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, _default(each)] for each in parameters]


def _default(parameter):
    return REQUIRED if parameter.default is parameter.empty else repr(parameter.default)
