"""Browsers that share an address are visitors apart."""

from tests.support.conversation import Talk

SECRET = "Please remember this for me, and tell it to nobody. My door code is 481516."


def test_a_browser_finds_its_own_prompt_cached_in_a_second_tab_and_another_browser_does_not(server, browser, page):
    def tokens_cached(tab):
        before = server.metric("quartet_tokens_total", kind="cached")
        tab.goto(server.url)
        talk = Talk(tab)
        talk.button("New").click()
        talk.set(tokens=1)
        talk.ask(SECRET)
        return server.metric("quartet_tokens_total", kind="cached") - before

    tokens_cached(page)
    with browser.new_context() as stranger:
        assert tokens_cached(page.context.new_page()) > tokens_cached(stranger.new_page()) + 15
