"""The habits of OpenAI, vLLM and Ollama, which cannot run here. A stand-in plays each, with that service's wording."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engines import (
    AnswerOptions,
    BadInput,
    ContextOverflow,
    Document,
    Message,
    ModelSettings,
    Page,
    Quartet,
    Reply,
    Settings,
    Tool,
    ToolCall,
    Transcript,
    Unavailable,
)
from tests.support import EXAMPLES, ROOT, greedy

KEY = "sk-sesame"


class StandIn(BaseHTTPRequestHandler):
    """Answers with what `server.script(body)` returns: a list of events to stream, or a status and a reply."""

    protocol_version = "HTTP/1.1"

    def handle(self):
        """Like llama-server after a stream, it promises to keep the connection and answers nothing more on it."""
        self.handle_one_request()
        self.rfile.read(1)

    def do_GET(self):
        self.send(200, "application/json", json.dumps({"data": [{"id": "m:latest", "owned_by": "library"}]}))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(body) if self.headers["Content-Type"] == "application/json" else body
        self.server.bodies.append(body)
        match self.server.script(body):
            case list(events):
                lines = [f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events]
                self.send(200, "text/event-stream", "".join([": ping\n\n", *lines, "data: [DONE]\n\n"]))
            case status, reply:
                self.send(status, "application/json", reply if isinstance(reply, str) else json.dumps(reply))

    def send(self, status, media_type, text):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def connected():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        name = f"openai:http://127.0.0.1:{server.server_port}#m"  # Ollama's model, without its `:latest`
        settings = Settings(
            chat=(name,), vision=None, speech=name, speakers=None, models={name: ModelSettings(remote_key=KEY)}
        )
        with Quartet(settings) as quartet:
            yield server, quartet
        server.shutdown()


@pytest.fixture
def playing(connected):
    """Gives the stand-in a script. Returns the Quartet that calls it, and the bodies that it will receive."""
    server, quartet = connected

    def play(script):
        server.script = script
        server.bodies = []
        return quartet, server.bodies

    return play


def answer(*deltas, reason="stop"):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [*chunks, {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]


def error(message, **more):
    return {"error": {"message": message, **more}}


def test_a_request_does_not_rely_on_the_last_ones_connection(playing):
    quartet, _ = playing(lambda body: answer({"content": "Yes"}))
    assert [quartet.chat.reply("Hi").text for _ in range(2)] == ["Yes", "Yes"]


def test_unicodes_own_line_breaks_stay_in_an_answer(playing):
    text = "a\u2028b\u2029c\x85d"
    quartet, _ = playing(lambda body: answer({"content": text}))
    assert quartet.chat.reply("Hi").text == text


@pytest.mark.parametrize(
    "deltas",
    [
        [{"reasoning_content": "Hm."}, {"content": "Yes"}],
        [{"reasoning": "Hm.", "content": None}, {"content": "Yes"}],
        [{"content": "<thi"}, {"content": "nk>Hm.</think>\n\nYes"}],
    ],
)
def test_reasoning_is_kept_apart_however_it_is_sent(playing, deltas):
    quartet, bodies = playing(lambda body: answer(*deltas))
    reply = quartet.chat.reply("Hi", options=AnswerOptions(reasoning_effort="low"))
    assert (reply.reasoning, reply.text) == ("Hm.", "Yes")
    assert bodies[0]["reasoning_effort"] == "low"
    assert "chat_template_kwargs" not in bodies[0]


def test_calls_are_whole_even_without_ids_arguments_or_their_finish_reason(playing):
    first = {"index": 1, "id": "a", "function": {"name": "add", "arguments": '{"x"'}}
    more = {"index": 1, "function": {"arguments": ": 1}"}}
    second = {"index": 2, "function": {"name": "now"}}
    quartet, _ = playing(lambda body: answer({"tool_calls": [first]}, {"tool_calls": [more, second]}))
    reply = quartet.chat.reply("Hi", options=AnswerOptions(tools=[Tool("add"), Tool("now")]))
    add, now = reply.tool_calls
    assert (add, now.name, now.arguments) == (ToolCall("add", '{"x": 1}', "a"), "now", "{}")
    assert now.id
    assert reply.finished.reason == "tool_calls"


def test_a_server_that_ignores_n_is_found_out(playing):
    quartet, _ = playing(lambda body: answer({"content": "Yes"}))
    with pytest.raises(Unavailable, match="support n"):
        quartet.chat.reply("Hi", options=AnswerOptions(n=2))


def test_an_error_inside_a_stream_is_shown_after_the_text_and_nothing_is_sent_again(playing):
    failure = error(f"Context shift failed on 127.0.0.1 for {KEY}", code=400)
    quartet, bodies = playing(lambda body: [answer({"content": "Once"})[0], failure])
    reply = Reply()
    conversation = [Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Go on")]
    with pytest.raises(BadInput, match="Context shift failed on the remote server for the key"):
        reply.add(quartet.chat.stream(conversation, trim=True))
    assert (reply.text, len(bodies)) == ("Once", 1)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ((429, error("You exceeded your current quota", code="insufficient_quota")), "quota .* is used up"),
        ([error("CUDA out of memory")], "failed: CUDA out of memory"),
        ((502, "<html>Bad Gateway</html>"), "status 502"),
        ((200, {"choices": []}), "OpenAI's protocol"),
        (answer({"content": "Once"})[:1], "cut off"),
    ],
)
def test_failures_name_their_cause(playing, sent, cause):
    quartet, _ = playing(lambda body: sent)
    with pytest.raises(Unavailable, match=cause):
        quartet.chat.reply("Hi")


def test_a_server_whose_answers_keep_failing_is_unhealthy_until_one_comes(playing):
    replies = [answer({"content": "Yes"}), *[(502, "<html>Bad Gateway</html>")] * 3, answer({"content": "Yes"})]
    quartet, _ = playing(lambda body: replies.pop(0) if len(replies) > 1 else replies[0])
    quartet.chat.reply("Hi")  # clears the failures of the tests before
    health = []
    for _ in range(3):
        with pytest.raises(Unavailable, match="502"):
            quartet.chat.reply("Hi")
        health.append(quartet.chat.model().is_failing)
    assert health == [False, False, True]
    assert quartet.chat.reply("Hi").text == "Yes"
    assert not quartet.chat.model().is_failing


def test_a_limit_that_counts_against_the_context_costs_no_message(playing):
    def vllm(body):
        prompt = 1000 * len(body["messages"])
        wanted = prompt + (body.get("max_tokens") or body.get("max_completion_tokens") or 0)
        if wanted > 4096:
            return 400, error(f"This model's maximum context length is 4096 tokens. However, you requested {wanted}.")
        return answer({"content": "Yes"})

    quartet, _ = playing(vllm)
    exchange = [Message("user", "Hi"), Message("assistant", "Hello")]
    reply = Reply().add(quartet.chat.stream([*exchange, exchange[0]], greedy(2048), trim=True))
    assert (reply.text, reply.started.dropped_messages) == ("Yes", 0)
    with pytest.raises(ContextOverflow, match="requested 5000"):
        quartet.chat.reply([*exchange, *exchange, exchange[0]])


def test_openais_name_for_the_limit_is_learnt_once(playing):
    refusal = error("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
    quartet, bodies = playing(lambda body: (400, refusal) if "max_tokens" in body else answer({"content": "Yes"}))
    assert [quartet.chat.reply("Hi", greedy(7)).text for _ in range(2)] == ["Yes", "Yes"]
    assert [body.get("max_completion_tokens") for body in bodies] == [None, 7, 7]


def test_a_transcript_without_times_from_a_server_that_goes_by_the_suffix(playing):
    refusal = error("response_format 'verbose_json' is not compatible with model 'm'. Use 'json' or 'text' instead.")
    quartet, bodies = playing(lambda body: (400, refusal) if b"verbose_json" in body else (200, {"text": " Hello."}))
    for recording in (ROOT / "tests/support/german.ogg", EXAMPLES / "speech.wav"):
        heard = Transcript().add(quartet.speech.transcribe(recording.read_bytes()))
        [segment] = heard.segments
        assert (segment.text, segment.end) == ("Hello.", heard.finished.duration)
        assert segment.end > 1
        assert "no times" in heard.finished.notice
        assert f'filename="audio{recording.suffix}"'.encode() in bodies[-1]
    assert len(bodies) == 3


def test_a_document_that_the_server_finds_too_long_is_given_as_passages(playing):
    def script(body):
        if len(body["messages"][-1]["content"]) > 8000:
            return 400, error("This model's maximum context length is 2048 tokens.", code="context_length_exceeded")
        return answer({"content": "Yes"})

    quartet, _ = playing(script)
    document = Document("log.txt", [Page("", "The pump ran all night without a fault.\n" * 250)])
    reply = quartet.chat.reply([Message("user", (document, "Did the pump run?"))])
    assert (reply.text, reply.sources.whole) == ("Yes", False)
