"""What the tests of the text routes share."""

import base64
import json

import httpx2

QUESTION = "What is the weather in Paris?"
FORECAST = "17 degrees and foggy"
WEATHER = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
NOTE = b"Meeting notes.\nThe door code is 4711.\nLunch is at noon.\n"


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def post(server, path, **body):
    """The raw response, since the openai client takes any shape without complaint."""
    return httpx2.post(f"{server.url}/v1/{path}", json={"model": "chat", "temperature": 0, **body}, timeout=500)


def events_of(response):
    return [(event.event, json.loads(event.data)) for event in httpx2.EventSource(response) if event.data != "[DONE]"]
