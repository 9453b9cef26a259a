"""The system prompt for callers who send none."""

from dataclasses import replace

from engines.types import catalogue
from engines.types.messages import Message
from engines.types.model import WorkerSpec
from engines.types.requests import Generate


def with_system_prompt(request: Generate, spec: WorkerSpec, *, takes_system: bool = True) -> Generate:
    prompt = spec.options.system_prompt
    if prompt is None:
        prompt = catalogue.system_prompt(spec.name) if takes_system else ""
    if not prompt or request.raw or request.messages[0].role == "system":
        return request
    return replace(request, messages=(Message("system", prompt), *request.messages))
