"""The Chat or Vision tab, driven as a visitor would."""

import json

from playwright.sync_api import expect

CALLS = "**/component_server"
ENDLESS = 'root ::= "la " root'

TRANSFER = """(target, [kind, name, bytes]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], name));
  const event = kind === "paste"
    ? new ClipboardEvent(kind, { clipboardData: files, bubbles: true })
    : new DragEvent(kind, { dataTransfer: files, bubbles: true });
  target.dispatchEvent(event);
}"""


class Talk:
    def __init__(self, page, tab="chat"):
        self.page = page
        self.root = page.locator(f"#{tab}")
        self.box = self.field("Message")
        self.questions = self.root.locator(".message.user > .typed")
        self.answers = self.root.locator(".message.bot")
        self.files = self.root.locator(".files li")
        self.saved = self.root.locator(".saved .title")
        self.errors = self.root.locator(".errors")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.root.get_by_label(label, exact=True)

    def unfold(self, summary):
        self.root.get_by_text(summary, exact=True).evaluate("summary => summary.parentElement.open = true")

    def set(self, tokens=12, grammar=""):
        """Greedy and short. A grammar makes the answer whatever a test needs."""
        self.unfold("Settings")
        self.unfold("More sampling")
        self.field("Temperature").fill("0")
        self.field("Longest answer, in tokens").fill(str(tokens))
        self.field("GBNF grammar for the answer").fill(grammar)

    def send(self, text):
        expect(self.button("Stop")).to_be_hidden()
        self.box.fill(text)
        self.box.press("Enter")

    def answered(self):
        expect(self.answers.last.locator(".facts")).to_contain_text("first token in")
        expect(self.button("Stop")).to_be_hidden()
        return self.answers.last.locator(".body")

    def ask(self, text):
        before = self.answers.count()
        self.send(text)
        expect(self.answers).to_have_count(before + 1)
        return self.answered()

    def start_endless_answer(self):
        self.set(tokens=4000, grammar=ENDLESS)
        self.send("Sing")
        expect(self.answers.last).to_contain_text("la la")

    def attach(self, file):
        self.root.locator(".composer input[type=file]").set_input_files(file)

    def transfer(self, kind, name, data):
        """`kind` is paste or drop."""
        self.box.evaluate(TRANSFER, [kind, name, list(data)])

    def import_file(self, file):
        with self.page.expect_file_chooser() as chooser:
            self.button("Import").click()
        chooser.value.set_files(file)

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return download.value

    def exported(self):
        return json.loads(self.download("Export").path().read_text(encoding="utf-8"))


def as_file(name, data):
    return {"name": name, "mimeType": "", "buffer": data if isinstance(data, bytes) else json.dumps(data).encode()}
