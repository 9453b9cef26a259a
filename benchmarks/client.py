"""One timed, streamed chat request, the same for every server."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from engines.types import catalogue

SYSTEM = {"role": "system", "content": catalogue.system_prompt(catalogue.LAB_MODEL)}
STORY = "Write a long story about a lighthouse keeper."
# A small model that is greedy repeats itself, which flatters speculation.
SAMPLING = {"temperature": 0.7, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "seed": 1}
# A connection for each request: a server may close one after a stream, just as the next request reuses it.
_http = httpx2.Client(timeout=900, limits=httpx2.Limits(max_keepalive_connections=0))


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int
    prompt_tokens: int
    first_token: float  # seconds from the request
    seconds: float

    @property
    def rate(self) -> float:
        return (self.tokens - 1) / (self.seconds - self.first_token)


def ask(url: str, messages: str | list[dict[str, Any]], tokens: int, model: str = "chat", **more: object) -> Answer:
    turns = [SYSTEM, {"role": "user", "content": messages}] if isinstance(messages, str) else messages
    body = {"model": model, "messages": turns, "max_tokens": tokens, "temperature": 0, **more}
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    began, times, text, usage = time.perf_counter(), [], "", None
    with _http.stream("POST", f"{url}/v1/chat/completions", json=body) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data: {"):
                chunk = json.loads(line[6:])
                usage = chunk.get("usage") or usage
                if piece := "".join(choice["delta"].get("content") or "" for choice in chunk["choices"]):
                    text += piece
                    times.append(time.perf_counter() - began)
    assert usage and times, f"{url} gave no answer"
    return Answer(text, usage["completion_tokens"], usage["prompt_tokens"], first_token=times[0], seconds=times[-1])


def first_tokens(llama_server_url: str, text: str, count: int) -> str:
    """The start of a text, as long as `count` of the served model's tokens."""
    tokens = _http.post(f"{llama_server_url}/tokenize", json={"content": text}).raise_for_status().json()["tokens"]
    assert len(tokens) >= count
    response = _http.post(f"{llama_server_url}/detokenize", json={"tokens": tokens[:count]})
    return response.raise_for_status().json()["content"]


def transcribe(url: str, path: str, shape: str = "text") -> str:
    with Path(path).open("rb") as file:
        fields = {"response_format": shape, "language": "en"}
        return _http.post(f"{url}/v1/audio/transcriptions", data=fields, files={"file": file}).raise_for_status().text
