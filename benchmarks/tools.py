"""Valid and right tool calls, against llama-server on the same GGUF file. Greedy, so one round is enough."""

from collections import Counter
from functools import partial
from typing import Any

import httpx2
from pydantic import ValidationError

from benchmarks.harness import Figures, Options, compare, llama_server, quartet, service
from benchmarks.materials import files_of
from benchmarks.tool_requests import REQUESTS, TOOLS, Call, ToolRequest
from engines.types.catalogue import DEFAULT_CHAT

MAX_TOKENS = 160


def offered(name: str) -> dict[str, Any]:
    schema = TOOLS[name].model_json_schema()
    del schema["title"]
    description = schema.pop("description")
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def calls_made(url: str, request: ToolRequest) -> list[Call] | None:
    """None if the answer is not valid: an error, a call left in the text, or one that its schema rejects."""
    messages = [{"role": "user", "content": request.question}]
    body = {"messages": messages, "tools": list(map(offered, request.tools)), "parallel_tool_calls": True}
    body |= {"model": "chat", "temperature": 0, "max_tokens": MAX_TOKENS}
    response = httpx2.post(f"{url}/v1/chat/completions", json=body, timeout=900)
    if not response.is_success:
        return None
    message = response.json()["choices"][0]["message"]
    functions = [entry["function"] for entry in message.get("tool_calls") or ()]
    if "<tool_call>" in (message["content"] or "") or any(each["name"] not in request.tools for each in functions):
        return None
    try:
        return [
            (each["name"], TOOLS[each["name"]].model_validate_json(each["arguments"]).model_dump())
            for each in functions
        ]
    except ValidationError:
        return None


def is_right(made: list[Call], wanted: tuple[Call, ...]) -> bool:
    """The same calls in any order, whatever the case of their texts. Arguments that are not labelled are free."""

    def matches(call: Call, label: Call) -> bool:
        return call[0] == label[0] and all(_folded(call[1][name]) == _folded(value) for name, value in label[1].items())

    return len(made) == len(wanted) and all(any(matches(call, label) for call in made) for label in wanted)


def score(url: str) -> Figures:
    counts = Counter(right=0, valid=0)
    for request in REQUESTS:
        made = calls_made(url, request)
        right = made is not None and is_right(made, request.calls)
        counts.update(right=int(right), valid=int(made is not None))
        if not right:
            print(f"- {request.question} -> {'not valid' if made is None else made}", flush=True)
    return counts


def _folded(value: object) -> object:
    match value:
        case str():
            return value.casefold()
        case list():
            return list(map(_folded, value))
        case dict():
            return {name: _folded(each) for name, each in value.items()}
    return value


def run(options: Options) -> None:
    weights = files_of(DEFAULT_CHAT, "chat").weights[0]
    commands = {
        "Quartet": quartet(options.threads, chat=DEFAULT_CHAT),
        "llama-server": llama_server(weights, options.threads),
    }

    def measure(name: str) -> Figures:
        print(f"\nWhat {name} got wrong:\n")
        with service(commands[name]) as server:
            return score(server.url)

    compare(
        f"Answers to {len(REQUESTS)} tool requests",
        {name: partial(measure, name) for name in commands},
        1,
        "llama-server",
    )
