"""Requests that cost far more to serve than to send. Each is at one of the default limits, or just past it."""

import io
import json
import random
import string
import zipfile
from collections.abc import Callable
from dataclasses import replace

import docx
import numpy as np

from benchmarks.stress.connection import ACTIONS, Connection
from benchmarks.stress.files import Part, blank_picture, file_part, packed_zeros, picture_part, rows_part, text_part
from benchmarks.stress.sending import CALLS, Request, json_request
from engines import Limits

LIMITS = Limits()
WIDTH = 1024  # of the default chat model
HUGE = (16_000, 12_500)  # 200 megapixels
LONG_PATIENCE = 6.0  # seconds, for files, whose memory peaks late
CHAT = "/v1/chat/completions"
NESTED_LIST = "[" * 50 + "]" * 50

Inputs = dict[str, Callable[[], Request]]


def chat(content: str | list[Part] = "Tell me a story.", **more: object) -> Request:
    return json_request(CHAT, {"messages": [{"role": "user", "content": content}], "max_tokens": 16, **more})


def schema(rules: object) -> Request:
    return chat(response_format={"type": "json_schema", "json_schema": {"name": "costly", "schema": rules}})


def pictures(*files: bytes, detail: str = "low") -> Request:
    parts = [picture_part(file, detail) for file in files]
    return replace(chat([*parts, text_part("What is it?")], model="vision", max_tokens=1), patience=LONG_PATIENCE)


def document(name: str, data: bytes) -> Request:
    return replace(chat([file_part(name, data), text_part("What is it about?")], max_tokens=1), patience=LONG_PATIENCE)


def spoken(text: str, **more: object) -> Request:
    return json_request("/v1/audio/speech", {"input": text, "stream_format": "sse", **more})


def nested_lists(path: str, key: str, count: int, **more: object) -> Request:
    return Request(path, f'{{"{key}":[{",".join([NESTED_LIST] * count)}]}}'.encode(), **more)


def upload(path: str, field: str, data: bytes, **more: object) -> Request:
    opening = f'--edge\r\nContent-Disposition: form-data; name="{field}"; filename="talk.wav"\r\n\r\n'.encode()
    closing = b"" if "declared" in more else b"\r\n--edge--\r\n"
    return Request(path, opening + data + closing, "multipart/form-data; boundary=edge", **more)


def lab_run(formulas: list[str]) -> Request:
    prompt = "".join(f"{{slot{number}}}" for number in range(len(formulas)))
    slots = "\n".join(f"slot{number} = {formula}" for number, formula in enumerate(formulas))
    return json_request(f"{CALLS}inject", {"data": [prompt, slots, None, 0.5, False, "chat"]})


def letters(count: int) -> str:
    return "".join(random.Random(count).choices(string.ascii_lowercase, k=count))


def words(count: int) -> str:
    """Common ones, of one token each."""
    return " ".join(random.Random(count).choices(["the", "old", "river", "town", "runs", "past", "a", "mill"], k=count))


def capital_of(country: str) -> str:
    """About 32 tokens, of which the first already names the country."""
    return f"{country} {words(22)}. Peru: Lima. {country}:"


def swollen_word_file(paragraphs: int) -> bytes:
    """Of empty paragraphs, which pack to almost nothing."""
    docx.Document().save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<w:body>", b"<w:body>" + b"<w:p/>" * paragraphs))
    return file.getvalue()


TEXT: Inputs = {
    "text: random letters": lambda: chat(letters(LIMITS.text_chars)),
    "text: spaces": lambda: chat(" " * (LIMITS.text_chars - 1) + "x"),
    "text: as many spaces as are read": lambda: chat(" " * 130_000 + "x"),
    "text: one character of three bytes": lambda: chat("語" * LIMITS.text_chars),
    "text: control tokens": lambda: chat("<|end_of_text|>" * (LIMITS.text_chars // 15)),
    "text: a prompt that fills the context": lambda: chat(words(8000)),
    "text: 2,000 messages": lambda: chat(
        messages=[{"role": role, "content": words(50)} for role in ("assistant", "user")] * (LIMITS.messages // 2)
    ),
    "text: 300,000 parts": lambda: chat([text_part("a")] * 300_000),
    "text: 16 long answers with log-probabilities": lambda: chat(n=16, max_tokens=400, logprobs=True, top_logprobs=20),
    "text: 4,000 tokens to score": lambda: json_request(
        "/v1/completions", {"prompt": words(4000), "echo": True, "logprobs": 5, "max_tokens": 0}
    ),
    "text: 256 prompts to score": lambda: json_request(
        "/v1/completions",
        {"prompt": [words(200 + n) for n in range(256)], "echo": True, "logprobs": 1, "max_tokens": 0},
    ),
    "text: letters to tokenize": lambda: json_request("/tokenize", {"content": letters(LIMITS.text_chars)}),
    "text: words to tokenize": lambda: json_request("/tokenize", {"content": words(100_000), "with_pieces": True}),
    "text: 900,000 ids to detokenize": lambda: json_request("/detokenize", {"tokens": [5] * 900_000}),
    "text: 2,000 messages to count": lambda: json_request(
        "/v1/messages/count_tokens", {"messages": [{"role": "user", "content": words(50)}] * LIMITS.messages}
    ),
    "text: 9,000 results of tools": lambda: json_request(
        "/v1/messages",
        {"messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}] * 9000}]},
    ),
    "text: ten books to embed": lambda: json_request("/v1/embeddings", {"input": [words(100_000)] * 10}),
    "text: 256 long texts to rank": lambda: json_request(
        "/v1/rerank", {"query": words(2000), "documents": [words(250)] * LIMITS.embedding_inputs}
    ),
    "text: 256 long inputs to embed": lambda: json_request(
        "/v1/embeddings", {"model": "embedding", "input": [words(250)] * LIMITS.embedding_inputs}
    ),
    "text: random letters to speak": lambda: spoken(letters(LIMITS.spoken_chars)),
    "text: long numbers to speak, slowly": lambda: spoken("777777777777 " * (LIMITS.spoken_chars // 13), speed=0.25),
}
JSON: Inputs = {
    "JSON: 20 MB of nested lists": lambda: nested_lists(CHAT, "metadata", 200_000),
    "JSON: the same, to the page": lambda: nested_lists("/gradio_api/queue/join", "data", 200_000),
    "JSON: the same, with no credential": lambda: nested_lists("/gradio_api/queue/join", "data", 200_000, signed=False),
    "JSON: 900,000 logit biases": lambda: chat(logit_bias=dict.fromkeys(map(str, range(900_000)), -1)),
    "JSON: 900,000 stop strings": lambda: chat(stop=["x"] * 900_000),
    "JSON: 900,000 token ids": lambda: json_request("/v1/completions", {"prompt": [5] * 900_000}),
    "JSON: 300,000 items of a response": lambda: json_request(
        "/v1/responses", {"input": [{"role": "user", "content": "a"}] * 300_000}
    ),
    "JSON: a string of 99 MB": lambda: chat("a" * 99_000_000),
    "JSON: a body of 101 MB": lambda: chat("a" * 101_000_000),
}
CONSTRAINTS: Inputs = {
    "grammar: 100 optional letters": lambda: chat(grammar="root ::= ([a-z]?){100}"),
    "grammar: 1,000 optional letters": lambda: chat(grammar="root ::= ([a-z]?){1000}"),
    "grammar: a billion repeats": lambda: chat(grammar='root ::= (("a"{1000}){1000}){1000}'),
    "grammar: nested repeats": lambda: chat(grammar='root ::= ([a-zA-Z]+ " "?){1,200} "."', max_tokens=60),
    "grammar: ambiguous": lambda: chat(grammar='root ::= [a-z ] root "1"? | [a-z ] root "2"? | "."', max_tokens=60),
    "grammar: 24,000 brackets": lambda: chat(grammar=f'root ::= {"(" * 24_000}"a"{")" * 24_000}'),
    "grammar: 6,000 words": lambda: chat(grammar="root ::= " + "|".join(f'"w{number}"' for number in range(6000))),
    "schema: 5,000 choices": lambda: schema({"enum": [f"v{number}" for number in range(5000)]}),
    "schema: 1,500 properties": lambda: schema({"properties": {f"p{n}": {"type": "string"} for n in range(1500)}}),
    "schema: a million items": lambda: schema({"type": "array", "minItems": 10**6, "items": {"maxLength": 10**9}}),
    "schema: an explosive pattern": lambda: schema({"type": "string", "pattern": "^[ab]*a[ab]{30}((x+x+)+y){200}$"}),
    "schema: an explosive check afterwards": lambda: schema({"const": "a" * 40 + "b", "pattern": "^(?=(a+)+$)"}),
    "schema: a cycle": lambda: schema({"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}}),
    "schema: 2^24 alternatives": lambda: schema(
        {"allOf": [{"anyOf": [{"type": "object", "required": [f"{k}{n}"]} for k in "ab"]} for n in range(24)]}
    ),
    "schema: 128 tools": lambda: chat(
        tools=[{"type": "function", "function": {"name": f"tool_{number}"}} for number in range(128)],
        tool_choice="required",
    ),
}
LAB: Inputs = {
    "rows: 250 MB of int8, packed": lambda: chat([rows_part(packed_zeros((260_000, WIDTH), np.int8))]),
    "rows: four parts of 250 MB, packed": lambda: chat([rows_part(packed_zeros((65_000, WIDTH), np.float32))] * 4),
    "rows: 10 MB of text": lambda: chat([rows_part((b"1 " * WIDTH + b"\n") * 5000)]),
    "lab: 40 slots of 1,000 rows": lambda: lab_run(["-noise(1000)"] * 40),
    "lab: a billion rows": lambda: lab_run(["noise(1000000000)"]),
    "lab: 4,000 rows": lambda: lab_run(["noise(4000)"]),
    "lab: every state of 512 tokens": lambda: json_request("/v1/hidden_states", {"input": words(LIMITS.lab_tokens)}),
    "lab: a lens over 512 tokens": lambda: json_request("/v1/lens", {"input": words(LIMITS.lab_tokens)}),
    "lab: patching 32 tokens": lambda: json_request(
        "/v1/patching", {"source": capital_of("France"), "target": capital_of("Japan")}
    ),
    "lab: 64 long steering examples": lambda: json_request(
        "/v1/steering_vectors", {"positive": [words(500)] * 32, "negative": [words(499)] * 32, "layer": 16}
    ),
}
PICTURES: Inputs = {
    "picture: 200 megapixels of 16 bits": lambda: pictures(blank_picture("I;16", HUGE)),
    "picture: 200 megapixels with alpha": lambda: pictures(blank_picture("RGBA", HUGE)),
    "picture: 200 megapixels as JPEG": lambda: pictures(blank_picture("RGB", HUGE, "JPEG")),
    "picture: 256 megapixels": lambda: pictures(blank_picture("1", (16_000, 16_000))),
    "picture: 1 by 40 million pixels": lambda: pictures(blank_picture("L", (1, 40_000_000))),
    "picture: 16 in high detail": lambda: pictures(
        *(blank_picture("L", (1024, 1024), shade=shade) for shade in range(LIMITS.images)), detail="high"
    ),
    "picture: 48 requests of 24 megapixels, abandoned": lambda: replace(
        pictures(blank_picture("RGB", (6000, 4000))), copies=48, patience=2
    ),
}
FILES: Inputs = {
    "document: 5 million characters": lambda: document("long.txt", words(1_000_000).encode()),
    "document: a Word file of 10 million paragraphs": lambda: document("long.docx", swollen_word_file(10_000_000)),
    "document: a scan of 200 megapixels": lambda: document("scan.png", blank_picture("L", HUGE)),
    "upload: 2,001 MB, declared": lambda: upload("/v1/audio/transcriptions", "file", b"", declared=2_001_000_000),
    "upload: 300 MB that are no recording": lambda: upload("/v1/audio/transcriptions", "file", bytes(300_000_000)),
    "upload: 40 that stall, to the API": lambda: upload(
        "/v1/audio/transcriptions", "file", bytes(2_000_000), declared=50_000_000, copies=40, patience=2
    ),
    "upload: 40 that stall, to the page": lambda: upload(
        "/gradio_api/upload", "files", bytes(2_000_000), declared=50_000_000, copies=40, patience=2
    ),
}


def page_inputs(sender: Connection) -> Inputs:
    """Those that need the server to be built: its component's id, or a file that it already has."""

    def imported(messages: object) -> Request:
        file = sender.upload(json.dumps(messages).encode())
        return json_request(ACTIONS, sender.action_body("chat", "import", file=file))

    def exported(text: str) -> Request:
        transcript = {"segments": [{"start": 0, "end": 3600, "text": text}]}
        file = {"name": "Talk", "transcript": transcript}
        return json_request(ACTIONS, sender.action_body("speech", "write_file", file=file, format="srt"))

    return {
        "page: importing 100,000 answers": lambda: imported([{"role": "assistant", "content": "*a* b"}] * 100_000),
        "page: subtitles of one endless segment": lambda: exported("a " * (LIMITS.text_chars // 2)),
    }


def all_inputs(sender: Connection) -> Inputs:
    return TEXT | JSON | CONSTRAINTS | LAB | PICTURES | FILES | page_inputs(sender)
