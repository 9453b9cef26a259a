import pytest

from tests.support.conversation import Talk


@pytest.fixture
def open_tab(server, page):
    def open_tab(name, url=server.url):
        page.goto(url)
        page.get_by_role("tab", name=name, exact=True).click()
        return page

    return open_tab


@pytest.fixture
def chat(open_tab):
    return Talk(open_tab("Chat"))


@pytest.fixture
def vision(open_tab):
    return Talk(open_tab("Vision"), "vision")
