import pytest


@pytest.fixture
def open_tab(server, page):
    def open_tab(name, url=server.url):
        page.goto(url)
        page.get_by_role("tab", name=name, exact=True).click()
        return page

    return open_tab
