"""An ordinary visitor, who uses every route and can tell a right answer from a wrong one or another's."""

import base64
import io
import json
import random
import re
from collections.abc import Callable
from contextlib import suppress

import httpx2
import numpy as np
import soundfile

from benchmarks.harness import ROOT
from benchmarks.stress.connection import Connection, Refused, parsed
from benchmarks.stress.files import Part, array_of, file_part, picture_part, text_part

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
CAT = (ROOT / "assets/examples/cat.jpg").read_bytes()
SPEECH = (ROOT / "assets/examples/speech.wav").read_bytes()
GREEDY = {"temperature": 0, "max_tokens": 24}
RIGHT = "right"

Answer = tuple[str, str]  # what came, and a text that a right answer holds
Action = Callable[[], Answer]


def secret_of(visitor: int) -> str:
    return f"7{visitor:03}{random.Random(visitor).randrange(10, 99)}"


def spoken_event(repeats: int = 1) -> dict[str, str]:
    """The example clip and a long pause, as /v1/realtime takes audio."""
    samples, rate = soundfile.read(io.BytesIO(SPEECH), dtype="int16")
    resampled = np.interp(np.arange(0, len(samples) + 3 * rate, rate / 24_000), range(len(samples)), samples, right=0)
    pcm = resampled.astype("<i2").tobytes() * repeats
    return {"type": "input_audio_buffer.append", "audio": base64.b64encode(pcm).decode()}


class Visitor:
    """Its prompts differ from the others' only in a secret, so a mix-up of caches or streams shows as their number."""

    def __init__(self, url: str, number: int) -> None:
        self.server = Connection(url, number)
        self.random = random.Random(number)
        self.secret = secret_of(number)
        self._question = f"Repeat this sentence: The locker's number is {self.secret}."
        self._country = self.random.choice(list(CAPITALS))
        self._city = CAPITALS[self._country]

    def actions(self) -> list[Action]:
        """One for each route, and for each kind of request that takes another way through the server."""
        texts = [self.chat, self.complete, self.several_answers, self.respond, self.call_tool, self.fill_schema]
        texts += [self.follow_grammar, self.ask_document, self.embed, self.list_models, self.hang_up]
        texts += [self.message, self.count_tokens, self.tokenize, self.score, self.describe_routes]
        lab = [self.inject, self.hidden_states, self.lens, self.attention, self.patch, self.steer]
        media = [self.look, self.transcribe, self.translate, self.speak, self.converse, self.send_junk]
        page = [self.chat_on_page, self.import_on_page, self.export_subtitles]
        return texts + lab + media + page

    def outcome(self, action: Action) -> str:
        """RIGHT, or what went wrong."""
        try:
            answer, wanted = action()
        except Refused as error:
            return f"refused: {error}"
        except httpx2.TransportError as error:
            return f"no answer: {error!r}"
        if set(re.findall(r"\b7\d{5}\b", answer)) - {self.secret, wanted}:
            return f"crossed: {answer[:200]!r}"
        return RIGHT if wanted in answer else f"wrong: {answer[:200]!r}"

    def chat(self) -> Answer:
        chunks = self.server.stream("/v1/chat/completions", _conversation(self._question))
        return "".join(
            choice["delta"].get("content") or "" for each in chunks for choice in each["choices"]
        ), self.secret

    def complete(self) -> Answer:
        prompt = f"My number is {self.secret}. I repeat, my number is {self.secret}. Once more, my number is"
        answer = self.server.post("/v1/completions", {"prompt": prompt, "temperature": 0, "max_tokens": 8})
        return answer["choices"][0]["text"], self.secret

    def several_answers(self) -> Answer:
        choices = self.server.post("/v1/chat/completions", _conversation(self._question, n=3))["choices"]
        texts = [choice["message"]["content"] for choice in choices]
        return f"{sum(self.secret in text for text in texts)} right in {texts}", "3 right"

    def respond(self) -> Answer:
        events = self.server.stream("/v1/responses", {"input": self._question, "temperature": 0})
        return "".join(each["delta"] for each in events if each["type"] == "response.output_text.delta"), self.secret

    def message(self) -> Answer:
        events = self.server.stream("/v1/messages", _conversation(self._question))
        return "".join(each["delta"]["text"] for each in events if each["type"] == "content_block_delta"), self.secret

    def count_tokens(self) -> Answer:
        counts = [
            self.server.post("/v1/messages/count_tokens", _conversation(question))["input_tokens"]
            for question in (self._question, f"{self._question} Now")
        ]
        return f"{counts[1] - counts[0]} more", "1 more"

    def tokenize(self) -> Answer:
        text = self.secret + self.server.get("/tokenizer_info").json()["eos_token"]
        tokens = self.server.post("/tokenize", {"content": text})["tokens"]
        return self.server.post("/detokenize", {"tokens": tokens})["content"], text

    def score(self) -> Answer:
        opening = f"My number is {self.secret}. The capital of {self._country} is "
        prompts = [opening + city for city in CAPITALS.values()]
        scored = self.server.post("/v1/completions", {"prompt": prompts, "echo": True, "logprobs": 0, "max_tokens": 0})
        best = max(scored["choices"], key=lambda choice: sum(choice["logprobs"]["token_logprobs"][1:]))
        return "".join(best["logprobs"]["tokens"]), opening + self._city

    def describe_routes(self) -> Answer:
        return self.server.get("/openapi.json").text, "/v1/messages"

    def call_tool(self) -> Answer:
        parameters = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
        tools = [{"type": "function", "function": {"name": "open_locker", "parameters": parameters}}]
        message = self._ask(f"Open locker {self.secret}.", tools=tools, tool_choice="required", max_tokens=48)
        return message["tool_calls"][0]["function"]["arguments"], self.secret

    def fill_schema(self) -> Answer:
        schema = {"properties": {"locker": {"type": "integer"}}, "required": ["locker"], "additionalProperties": False}
        form = {"type": "json_schema", "json_schema": {"name": "locker", "schema": {"type": "object", **schema}}}
        return self._ask(self._question, response_format=form)["content"], self.secret

    def follow_grammar(self) -> Answer:
        grammar = 'root ::= "Your locker\'s number is " [0-9]{6}'
        return self._ask(self._question, grammar=grammar)["content"], self.secret

    def ask_document(self) -> Answer:
        note = file_part("note.txt", f"The gym opens at nine. The locker's number is {self.secret}.".encode())
        return self._ask([note, text_part("What is the locker's number?")])["content"], self.secret

    def embed(self) -> Answer:
        texts = [f"A trip to {self._country}", *CAPITALS.values()]
        data = self.server.post("/v1/embeddings", {"model": "embedding", "input": texts})["data"]
        query, *cities = np.array([entry["embedding"] for entry in data])
        return texts[1 + np.argmax(cities @ query)], self._city

    def list_models(self) -> Answer:
        return self.server.get("/v1/models").text, '"speech"'

    def hang_up(self) -> Answer:
        body = _conversation(f"Tell a story about {self.secret}.", grammar="root ::= [a-z ] root", max_tokens=2000)
        with suppress(httpx2.TimeoutException):
            self.server.post("/v1/chat/completions", body, timeout=self.random.uniform(0.05, 2))
            return "an answer that should have outlasted its reader", "nothing"
        return "", ""

    def inject(self) -> Answer:
        rows = self.server.post("/v1/input_embeddings", {"input": f" {self._country}"})["data"]
        parts = [text_part("What is the capital of"), {"type": "prompt_embeds", "data": rows}, text_part("?")]
        return self._ask(parts)["content"], self._city

    def hidden_states(self) -> Answer:
        """Layer 0 is the tokens' own rows, which Granite scales."""
        states = self.server.post("/v1/hidden_states", {"input": self.secret, "layers": [0, 8]})["data"]
        rows = self.server.post("/v1/input_embeddings", {"input": self.secret})["data"]
        correlation = np.corrcoef(array_of(states)[0].ravel(), array_of(rows).ravel())[0, 1]
        return f"alike: {correlation > 0.9999}", "True"

    def lens(self) -> Answer:
        lens = self.server.post("/v1/lens", {"input": f"Peru: Lima. {self._country}:"})
        return lens["vocabulary"][str(lens["predicted"][-1][-1][0])], self._city

    def attention(self) -> Answer:
        found = self.server.post("/v1/attention", {"input": self.secret})
        sums_to_one = np.allclose(array_of(found["data"]).sum(axis=-1), 1, atol=0.01)
        return f"{''.join(found['texts'])} {sums_to_one}", f"{self.secret} True"

    def patch(self) -> Answer:
        prompts = {"source": f"Peru: Lima. {self._country}:", "target": "Peru: Lima. Russia:"}
        return str(self.server.post("/v1/patching", prompts)["source_answer"]), self._city

    def steer(self) -> Answer:
        examples = {"positive": ["the sea"], "negative": ["the thing"], "layer": 16}
        steering = {"data": self.server.post("/v1/steering_vectors", examples)["data"], "layer": 16, "scale": 0.05}
        return self._ask(f"What is the capital of {self._country}?", steering=[steering])["content"], self._city

    def look(self) -> Answer:
        parts = [picture_part(CAT), text_part("What animal is this?")]
        return self._ask(parts, model="vision")["content"].lower(), "cat"

    def transcribe(self) -> Answer:
        return self.server.post("/v1/audio/transcriptions", files={"file": SPEECH})["text"], "station"

    def translate(self) -> Answer:
        return self.server.post("/v1/audio/translations", files={"file": SPEECH})["text"], "station"

    def speak(self) -> Answer:
        body = {"input": f"The train from {self._city} is at the station.", "response_format": "wav"}
        speech = self.server.http.post("/v1/audio/speech", json=body)
        if speech.is_error:
            parsed(speech)
        heard = self.server.post("/v1/audio/transcriptions", data={"language": "en"}, files={"file": speech.content})
        return heard["text"], "station"

    def converse(self) -> Answer:
        settings = {"type": "session.update", "session": {"max_output_tokens": 12}}
        events = {event["type"]: event for event in self.server.converse(settings, spoken_event())}
        heard = events.get("conversation.item.input_audio_transcription.completed", {}).get("transcript", "")
        return (heard if "response.output_audio.delta" in events else "no sound"), "station"

    def send_junk(self) -> Answer:
        try:
            return self.server.post("/v1/audio/transcriptions", files={"file": b"junk" * 500})["text"], "a refusal"
        except Refused as error:
            if error.status != 400:
                raise
            return error.message, "corrupt"

    def chat_on_page(self) -> Answer:
        question = {"turns": [{"role": "user", "content": self._question}], "settings": {"sampling": GREEDY}}
        frames = self.server.act("chat", "answer", question=question)
        return [frame["content"] for frame in frames if "content" in frame][-1], self.secret

    def import_on_page(self) -> Answer:
        file = json.dumps([{"role": "user", "content": self._question}]).encode()
        return json.dumps(self.server.act("chat", "import", file=self.server.upload(file))), self.secret

    def export_subtitles(self) -> Answer:
        transcript = {"segments": [{"start": 0, "end": 2, "text": self.secret}]}
        file = {"name": "Talk", "transcript": transcript}
        [written] = self.server.act("speech", "write_file", file=file, format="srt")
        return base64.b64decode(written["base64"]).decode(), self.secret

    def _ask(self, content: str | list[Part], **more: object) -> dict:
        return self.server.post("/v1/chat/completions", _conversation(content, **more))["choices"][0]["message"]


def _conversation(content: str | list[Part], **more: object) -> dict[str, object]:
    return {"messages": [{"role": "user", "content": content}], **GREEDY, **more}
