"""The system prompt for callers who send none."""

from dataclasses import replace

from engines.messages import Message
from engines.models import catalogue
from engines.requests import Generate
from engines.runtime.runner import Launch


def with_system_prompt(request: Generate, launch: Launch, *, takes_system: bool = True) -> Generate:
    prompt = launch.options.system_prompt
    if prompt is None:
        prompt = catalogue.system_prompt(launch.name) if takes_system else ""
    if not prompt or request.raw or request.messages[0].role == "system":
        return request
    return replace(request, messages=(Message("system", prompt), *request.messages))
