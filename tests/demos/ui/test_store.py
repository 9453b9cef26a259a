from demos.ui.scripts import bundle
from demos.ui.widgets import ASSETS

COUNT_TO_50 = """() => {
  const count = (record) => ({ id: "a", count: (record?.count ?? 0) + 1 });
  window.counting = Promise.all(Array.from({ length: 50 }, () => store.update("a", count)));
}"""


def test_two_pages_change_one_record_and_hear_of_each_other(page, tmp_path):
    (tmp_path / "store.js").write_bytes((ASSETS / "js/store.js").read_bytes())
    (tmp_path / "main.js").write_text(
        'import { Store } from "./store.js";\n'
        'window.store = new Store("test");\n'
        "window.notices = 0;\n"
        "store.watch(() => notices++);\n"
    )
    html = f"<script>{bundle(tmp_path / 'main.js')}</script>"
    page.context.route("http://127.0.0.1:1024/", lambda route: route.fulfill(body=html, content_type="text/html"))
    pages = [page, page.context.new_page()]
    for each in pages:
        each.goto("http://127.0.0.1:1024/")
    for each in pages:
        each.evaluate(COUNT_TO_50)
    for each in pages:
        each.wait_for_function("notices === 50")
    assert page.evaluate("store.all()") == [{"id": "a", "count": 100}]
    assert page.evaluate("store.remove('a').then(() => store.all())") == []
