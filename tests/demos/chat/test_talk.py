"""Talk, through the share link's stand-in, with the answer mixed back into the microphone as echo."""

import base64
import re

from playwright.sync_api import expect

from engines.media.audio import RATE, wav_bytes
from tests.support import ROOT
from tests.support.audio import note, words
from tests.support.conversation import Talk
from tests.support.tunnel import tunnel

SHORT = "The capital of France is Paris, which lies on a river."
ENDLESS = 'root ::= "The river runs down to the sea. " root'
ROOM = (ROOT / "tests/support/room.js").read_text()


def test_a_spoken_conversation(server, open_tab, page):
    train, coat = note()[: round(3.1 * RATE)], note()[round(3.1 * RATE) :]

    def say(samples):
        page.evaluate("(wav) => room.say(wav)", base64.b64encode(wav_bytes(samples)).decode())

    def wait_for(condition):
        page.wait_for_function(condition, polling=100)

    page.set_default_timeout(120_000)
    with tunnel(server, "203.0.113.7") as link:
        chat = Talk(open_tab("Chat", str(link.base_url)))
        phase = chat.root.locator(".talking .phase strong")
        chat.set(tokens=400, grammar=f'root ::= "{SHORT}"')
        page.evaluate(ROOM)
        chat.button("Talk").click()
        expect(chat.errors).to_contain_text("not allowed to use the microphone")
        page.evaluate("room.isAllowed = true")
        chat.button("Talk").click()
        expect(phase).to_have_text("Listening")

        # The connection breaks under the question, and the answer's own echo does not stop it.
        wait_for("room.socket")
        say(train)
        page.evaluate("room.socket.close()")
        expect(chat.answered()).to_have_text(SHORT)
        expect(chat.questions).to_have_text([re.compile("station")])
        expect(chat.answers).not_to_contain_text("Stopped")

        # Speech over the answer stops it, and only what was heard stays.
        chat.set(tokens=250, grammar=ENDLESS)
        page.evaluate("room.played = 0")
        say(coat)
        wait_for("room.played > 1")
        expect(phase).to_have_text("Speaking")
        chat.set(grammar='root ::= "Go ahead."')
        say(train)
        expect(chat.answers.nth(1)).to_contain_text("Stopped")
        expect(chat.answers.last.locator(".body")).to_have_text("Go ahead.")
        chat.answered()
        kept = chat.exported()["messages"][3]["content"]
        assert kept.startswith("The") and len(words(kept)) < 5 * page.evaluate("room.played + 2")

        # Push to talk, from the browser's own microphone, which plays the example clip.
        chat.root.get_by_label("Push to talk").check()
        expect(phase).to_have_text("Ready")
        asked = chat.questions.count()
        chat.button("Hold to speak").focus()
        page.keyboard.down("Space")
        page.evaluate("room.file.gain.value = 1; room.pressed = room.air.context.currentTime")
        wait_for("room.air.context.currentTime > room.pressed + 4")
        page.keyboard.up("Space")
        expect(chat.questions).to_have_count(asked + 1)
        chat.button("End talk").click()
        wait_for("!room.microphone.active")
        expect(chat.errors).to_be_empty()
        page.close()  # before the link does
