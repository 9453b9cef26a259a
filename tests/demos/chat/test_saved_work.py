"""What was imported, attached or typed is never mixed up or lost. No model is asked."""

from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.conversation import CALLS, Talk, as_file

A_MONTH_LATER_WITH_A_BREAKABLE_LIST = """
const getAll = IDBObjectStore.prototype.getAll;
IDBObjectStore.prototype.getAll = function () {
  if (sessionStorage.isBroken) throw new DOMException("", "UnknownError");
  return getAll.call(this);
};
const now = Date.now;
Date.now = () => now() + 30 * 24 * 3600 * 1000;
"""
STORED_FILES = """async () => {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await done(indexedDB.open("quartet.chat.attachments"));
  return done(database.transaction("records").objectStore("records").count());
}"""


def conversation(topic):
    """Its first question has a file, and an earlier wording. Every such conversation uses the same ids."""
    messages = [
        {"id": "q1", "role": "user", "content": f"Old {topic}?"},
        {"id": "a1", "parent": "q1", "role": "assistant", "content": "A hidden marmot."},
        {"id": "q2", "role": "user", "content": f"{topic}?", "attachments": ["f1"]},
        {"id": "a2", "parent": "q2", "role": "assistant", "content": f"{topic}!"},
    ]
    attachments = [{"id": "f1", "name": f"{topic}.txt", "pages": [{"text": f"All about {topic}"}]}]
    saved = {"format": "quartet-chat", "version": 2, "messages": messages, "leaf": "a2", "attachments": attachments}
    return as_file(f"{topic}.json", saved)


def import_topics(chat, *topics):
    for topic in topics:
        chat.import_file(conversation(topic))
        expect(chat.questions).to_have_text(f"{topic}?")


def second_tab(chat):
    other = Talk(chat.page.context.new_page())
    other.page.goto(chat.page.url)
    return other


def test_imports_with_the_same_ids_each_show_their_own_and_a_search_shows_its_hit(chat):
    import_topics(chat, "Tea", "Coffee")
    for topic in ("Tea", "Coffee"):
        chat.button(f"{topic}?").click()
        expect(chat.questions).to_have_text(f"{topic}?")
        expect(chat.answers.locator(".body")).to_have_text(f"{topic}!")
        chat.unfold(f"{topic}.txt")
        expect(chat.root.locator(".read-text")).to_have_text(f"All about {topic}")

    chat.field("Search conversations").fill("marmot tea")
    chat.saved.click()
    expect(chat.answers).to_contain_text("A hidden marmot.")

    chat.import_file(as_file("answers.json", [{"role": "assistant", "content": "Hi"}] * 2))
    expect(chat.answers).to_have_count(2)
    expect(chat.button("Undo")).to_have_count(0)


def test_an_edit_and_a_drafts_file_outlive_a_reload_and_whatever_a_second_tab_does(chat):
    import_topics(chat, "Coffee", "Tea")
    chat.button("Edit").click()
    chat.field("Edited message").fill("Green tea?")
    chat.page.reload()
    chat.button("Coffee?").click()
    expect(chat.field("Edited message")).to_have_count(0)
    chat.button("Tea?").click()
    expect(chat.field("Edited message")).to_have_value("Green tea?")
    other = second_tab(chat)
    other.button("Tea?").click()
    other.button("Previous version").click()
    expect(chat.answers).to_contain_text("marmot")
    expect(chat.field("Edited message")).to_have_value("Green tea?")
    chat.button("Cancel").click()

    chat.button("Coffee?").click()
    chat.button("Undo").click()
    chat.button("Bring back what was undone").click()
    chat.button("Undo").click()
    expect(chat.answers).to_have_count(0)
    expect(chat.box).to_have_value("Coffee?")
    other.page.once("dialog", lambda dialog: dialog.accept())
    other.button("Delete Coffee?").click()
    expect(chat.saved).to_have_count(1)

    chat.page.route(CALLS, lambda call: None if "slow.txt" in call.request.post_data else call.fallback())
    chat.attach(as_file("slow.txt", b"Never read"))
    expect(chat.files).to_have_count(2)
    chat.page.reload()
    expect(chat.files).to_have_text(["Coffee.txt"])
    expect(chat.errors).to_contain_text("slow.txt had not been read")


def test_a_list_that_cannot_be_read_deletes_nothing(chat):
    import_topics(chat, "Tea")
    chat.page.add_init_script(A_MONTH_LATER_WITH_A_BREAKABLE_LIST)
    chat.page.evaluate("sessionStorage.isBroken = 'yes'")
    chat.page.reload()
    expect(chat.root.locator(".saved")).to_contain_text("could not be read")
    chat.page.evaluate("delete sessionStorage.isBroken")
    chat.page.reload()
    chat.saved.click()
    expect(chat.root.locator(".reading")).to_have_text("Tea.txt")

    chat.page.once("dialog", lambda dialog: dialog.accept())
    chat.button("Delete Tea?").click()
    wait_until(lambda: chat.page.evaluate(STORED_FILES) == 0, 20)
