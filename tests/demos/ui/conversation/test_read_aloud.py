from itertools import pairwise

from playwright.sync_api import expect

from tests.support.conversation import Talk

# Notes each piece of sound that the page starts.
LISTEN = """
window.pieces = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const loudest = this.buffer.getChannelData(0).reduce((most, sample) => Math.max(most, sample), 0);
  pieces.push({ context: this.context, when, seconds: this.buffer.duration, loudest });
  start.call(this, when);
};"""
SILENT = "pieces.every(({ context }) => context.state === 'closed')"
ENDLESS = 'root ::= "One more line. " root'


def test_answers_are_read_one_at_a_time_from_while_they_are_written(server, page):
    page.add_init_script(LISTEN)
    page.goto(server.url)
    chat = Talk(page)
    chat.set(grammar='root ::= "Hello 😀 there."')
    chat.ask("Hi")
    short = chat.answers.first
    short.get_by_role("button", name="Read aloud").click()
    page.wait_for_function("pieces.at(-1)?.context.state === 'closed'", timeout=90_000)  # it is read to its end
    pieces = page.evaluate("pieces.splice(0).map(({ when, seconds, loudest }) => [when, when + seconds, loudest])")
    assert all(later[0] >= earlier[1] - 1e-6 for earlier, later in pairwise(pieces))
    assert max(loudest for _, _, loudest in pieces) > 0.05

    chat.set(tokens=4000, grammar=ENDLESS)
    chat.send("Go on")
    endless = chat.answers.nth(1)
    endless.get_by_role("button", name="Read aloud").click()
    page.wait_for_function("pieces.length", timeout=90_000)
    chat.button("Stop").click()  # so it was still being written
    page.wait_for_function(SILENT)

    endless.get_by_role("button", name="Read aloud").click()
    page.wait_for_function(f"!{SILENT}", timeout=90_000)
    short.get_by_role("button", name="Read aloud").click()
    expect(endless.get_by_role("button", name="Read aloud")).to_be_visible()
    expect(chat.button("Read aloud")).to_have_count(2)
    page.wait_for_function(SILENT)
    expect(chat.errors).to_be_empty()
