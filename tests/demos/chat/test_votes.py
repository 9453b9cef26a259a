import asyncio
import json
from pathlib import Path

import gradio as gr
import pytest
from huggingface_hub import hf_hub_download
from playwright.sync_api import expect
from pydantic_core import to_json
from starlette.requests import Request

from demos import chat as chat_tab
from demos.conversations.saved import read_conversation
from demos.feedback.store import all_votes
from demos.ui.conversation import ConversationTab, answers, comparison
from demos.ui.conversation.comparison import HIDDEN_ERROR, STEP_CHARS, compare
from demos.ui.conversation.subject import Question
from demos.ui.conversation.voting import Ballot, Voting, voting_of
from demos.ui.runs import Run
from engines import BadInput, ModelSettings, Quartet, QuartetError, Sampling, Settings
from tests.support import CHAT, tiny
from tests.support.conversation import Talk, as_file
from tests.support.server import free_port, run_async

KEY = "the owner's own key"
WORDS = {"Base": "cat", "Tuned": "dog"}  # by label: all that the model ever says
REQUEST = Request({"type": "http", "headers": []})
TURNS = [{"role": "user", "content": "Which pet?"}]


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """Two models with random weights, and a third that cannot load. A bias gives each of the two its one word."""
    folder = tmp_path_factory.mktemp("arena")
    ids = json.loads(Path(hf_hub_download(CHAT, "tokenizer.json")).read_bytes())["model"]["vocab"]
    models = {}
    for temperature, (label, word) in zip((0.3, 0.9), WORDS.items(), strict=True):
        tiny.text_gguf(path := folder / f"{label.lower()}.gguf", "llama")
        sampling = Sampling(logit_bias={ids[f"Ġ{word}"]: 100}, max_tokens=12, temperature=temperature)
        models[str(path)] = ModelSettings(label=label, sampling=sampling)
    (folder / "broken.gguf").write_text("no model")
    chat = (*models, str(folder / "broken.gguf"))
    voting = {"compare": chat[:2], "blind": True, "feedback": str(folder / "votes"), "feedback_key": KEY}
    with Quartet(
        Settings(chat=chat, tabs=("chat",), embedding=None, reranker=None, models=models, **voting)
    ) as quartet:
        yield quartet


def frames_of(quartet, turns=TURNS, **settings):
    async def collect():
        question = Question(turns=turns, settings={"model": "base.gguf", "rival": "tuned.gguf"} | settings)
        tab = ConversationTab("chat", "", "", ())
        return [frame["sides"] async for frame in compare(quartet, tab, question, Run(gr.Request(REQUEST)))]

    return run_async(collect())


def ballot_for(quartet, sides, **fields):
    usual = {"choice": "a", "turns": TURNS, "answers": [side["content"] for side in sides]}
    return Ballot(seal=sides[0]["seal"], **usual | {"disclosure": voting_of(quartet).disclosure} | fields)


def test_blind_sides_differ_only_in_their_text_until_a_restarted_server_names_them(arena):
    settings = arena.settings
    without_feedback = Settings(cache_dir=settings.feedback)  # where that server's key is
    firsts = set()
    for _ in range(40):
        *growing, sides = frames_of(arena, sampling={"logprobs": True})
        for one, other in [*growing, sides]:
            assert one | {"content": "", "html": ""} == other | {"content": "", "html": ""}
        assert all(len(one["content"]) == len(other["content"]) for one, other in growing if "content" in one)
        assert all(len(one.get("content", "")) % STEP_CHARS == 0 for one, _ in growing)
        named = Voting(without_feedback).cast(ballot_for(arena, sides, disclosure=""), REQUEST, "")
        assert [set(side["content"].split()) for side in sides] == [{WORDS[each["model"]]} for each in named]
        assert all("tokens/s" in each["facts"][0] for each in named)
        firsts.add(named[0]["model"])
        if len(firsts) == 2:
            break
    assert len(firsts) == 2


def test_a_side_that_fails_is_not_named_and_leaves_nothing_to_vote_on(arena):
    before = all_votes(arena.settings)
    sides = frames_of(arena, rival="broken.gguf")[-1]
    assert sorted(side["error"] for side in sides) == ["", HIDDEN_ERROR]
    assert b"broken" not in to_json([side | {"seal": ""} for side in sides])
    assert b"broken.gguf is not available" in to_json(voting_of(arena).cast(ballot_for(arena, sides), REQUEST, ""))
    assert all_votes(arena.settings) == before
    with pytest.raises(QuartetError, match="schema"):
        frames_of(arena, sampling={"json_schema": "{"})


def test_only_what_this_server_wrote_can_be_voted_on(arena):
    sides = frames_of(arena)[-1]
    before = all_votes(arena.settings)
    for changed, cause in [
        ({"answers": [side["content"] for side in sides[::-1]]}, "this server wrote"),
        ({"turns": [{"role": "user", "content": "Another question"}]}, "this server wrote"),
        ({"choice": "up", "side": 2}, "this server wrote"),
        ({"choice": "up", "comment": "x" * 2001}, "comment_chars"),
        ({"disclosure": ""}, "Reload the page"),
    ]:
        with pytest.raises(BadInput, match=cause):
            voting_of(arena).cast(ballot_for(arena, sides, **changed), REQUEST, "")
    assert voting_of(arena).cast(ballot_for(arena, sides, choice="up"), REQUEST, "") == []  # a thumb names nobody
    assert [vote.choice for vote in all_votes(arena.settings)[0][len(before[0]) :]] == ["up"]


def test_both_sides_are_given_the_first_models_sampling(arena, monkeypatch):
    given = []
    stream = arena.chat.stream
    monkeypatch.setattr(arena.chat, "stream", lambda *asked, **how: given.append(asked[1]) or stream(*asked, **how))
    frames_of(arena, sampling={"top_k": 7})
    assert [(each.temperature, each.top_k) for each in given] == [(0.3, 7)] * 2


def test_nothing_of_a_conversation_with_an_attachment_is_kept(arena):
    turns = [TURNS[0] | {"attachments": [{"name": "pets.txt", "pages": [{"text": "Rex is the pet."}]}]}]
    sides = frames_of(arena, turns, system="Be brief")[-1]
    voting_of(arena).cast(ballot_for(arena, sides, turns=turns), REQUEST, "192.0.2.7#secret")
    kept = all_votes(arena.settings)[0][-1].model_dump_json(exclude={"id", "voter", "time"})
    assert '"choice":"a"' in kept
    assert not [word for word in ("pet", "Rex", "cat", "dog", "brief", "192.0.2.7") if word in kept]


def test_a_pair_in_an_imported_file_must_be_whole():
    messages = [{"id": "a", "role": "assistant", "content": "", "pair": "a"}]
    with pytest.raises(BadInput, match="two answers"):
        read_conversation({"format": "quartet-chat", "version": 2, "messages": messages})


@pytest.fixture
def chat(arena, page):
    with gr.Blocks(analytics_enabled=False) as blocks:
        chat_tab.build(arena)
    blocks.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)
    page.set_default_timeout(90_000)  # the server shares this process, and on a busy machine its page is slow to load
    page.goto(blocks.local_url)
    yield Talk(page)
    blocks.close(verbose=False)


def test_a_visitor_votes_and_goes_on_and_the_owner_downloads_the_pair(arena, chat, monkeypatch):
    page, pairs = chat.page, chat.root.locator(".pair")
    chat.send("Name a pet")
    expect(chat.button("B is better")).to_be_visible()
    expect(chat.root.locator(".side h3")).to_have_text(["A", "B"])
    assert not [name for name in ("Base", "Tuned", "tokens/s") if name in chat.root.inner_text()]
    expect(chat.root.locator(".caution")).to_contain_text("goes to this page's owner")
    page.reload()
    chat.button("B is better").click()
    expect(chat.button("B is better")).to_have_attribute("aria-pressed", "true")
    picked = pairs.locator(".side.on-view")
    word = WORDS[picked.locator("h3").inner_text().removeprefix("B: ")]
    expect(picked.locator(".body")).to_contain_text(word)
    expect(picked.locator(".facts")).to_contain_text("tokens/s")

    chat.button("Side by side").click()
    chat.ask("And another")
    chat.button("Bad answer").last.click()
    chat.button("Comment").last.click()
    chat.field("Comment for the owner").last.fill("<b>Dull</b>")
    chat.button("Send the comment").click()
    expect(chat.root.get_by_text("Your comment: <b>Dull</b>")).to_be_visible()
    last = all_votes(arena.settings)[0][-1]
    assert (last.choice, last.comment, last.messages[1].content.split()[0]) == ("down", "<b>Dull</b>", word)

    exported = chat.exported() | {"title": "Imported"}
    chat.import_file(as_file("chat.json", exported))
    expect(chat.root.locator(".saved [aria-current=true]")).to_contain_text("Imported")
    chat.button("Bad answer").last.click()
    expect(chat.button("Bad answer").last).to_have_attribute("aria-pressed", "false")
    expect(chat.button("B is better")).to_have_attribute("aria-pressed", "true")

    chat.unfold("Feedback, for the owner")
    chat.field("Feedback key").fill("a visitor's guess")
    chat.button("Show").click()
    expect(chat.root.locator(".owner .failed")).to_contain_text("not this server's feedback_key")
    chat.field("Feedback key").fill(KEY)
    chat.button("Show").click()
    expect(chat.root.get_by_role("cell", name="<b>Dull</b>")).to_be_visible()
    pair = json.loads(chat.download("Download pairs").path().read_text().splitlines()[-1])
    assert (pair["prompt"][0]["content"], pair["chosen"][0]["content"].split()[0]) == ("Name a pet", word)
    chat.button("Close").click()

    async def unending(*arguments):
        async for frame in answers.answer(*arguments):
            yield {name: value for name, value in frame.items() if name != "state"}
        await asyncio.Event().wait()

    monkeypatch.setattr(comparison, "answer", unending)
    chat.button("New").click()
    chat.send("Go on")
    expect(chat.answers.locator(".body p")).to_have_count(2)
    chat.button("Stop").click()
    expect(chat.answers.locator(".facts")).to_have_text(["Stopped", "Stopped"])
    expect(chat.button("Tie")).to_have_count(0)
