// The list of saved conversations. Gradio runs this with `element`, `props`, `trigger` and `watch` in scope.
// `props.value` is the open conversation as JSON. Each conversation has a key of its own in localStorage,
// so that two open pages never overwrite each other's.
const PREFIX = "quartet.chat.";
const OPEN = "quartet.open";

const panel = element.appendChild(document.createElement("nav"));
let warning = "";

function make(tag, className, text, onclick) {
  return Object.assign(document.createElement(tag), { className, textContent: text, onclick });
}

function stored() {
  const entries = [];
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(PREFIX))) {
    try {
      const entry = JSON.parse(localStorage.getItem(key));
      if (entry.messages.length) entries.push(entry);
    } catch {
      // Left as it is, in case a newer Quartet wrote it.
    }
  }
  return entries.sort((a, b) => b.updated - a.updated);
}

function current() {
  return props.value ? JSON.parse(props.value) : { messages: [] };
}

function open(conversation) {
  props.value = conversation ? JSON.stringify(conversation) : "";
  trigger("select");
}

function save() {
  const conversation = current();
  const key = PREFIX + conversation.id;
  const before = JSON.parse(localStorage.getItem(key) ?? "{}");
  sessionStorage.setItem(OPEN, conversation.id);
  if (!conversation.messages.length) {
    localStorage.removeItem(key);
  } else if (JSON.stringify(before.messages) !== JSON.stringify(conversation.messages)) {
    localStorage.setItem(key, JSON.stringify({ ...conversation, updated: Date.now() }));
  }
}

function download() {
  const text = JSON.stringify(current(), null, 2);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "conversation.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function row(conversation) {
  const title = conversation.messages[0].content.slice(0, 80) || "Untitled";
  const isOpen = conversation.id === current().id;
  const item = make("li", isOpen ? "open" : "", "");
  const remove = make("button", "remove", "×", () => {
    if (!confirm(`Delete "${title}"?`)) return;
    localStorage.removeItem(PREFIX + conversation.id);
    isOpen ? open(null) : draw();
  });
  remove.ariaLabel = `Delete ${title}`;
  item.append(make("button", "title", title, () => open(conversation)), remove);
  return item;
}

function draw(entries = stored()) {
  const bar = make("div", "bar", "");
  const exporter = make("button", "", "Export", download);
  exporter.disabled = !current().messages.length;
  bar.append(make("span", "", "Conversations"), exporter, make("button", "", "New", () => open(null)));
  const list = make("ul", "", "");
  list.append(...entries.map(row));
  panel.replaceChildren(bar, list, make("small", "", warning || "Saved in this browser only."));
  element.appendChild(panel);
}

function withStorage(action) {
  try {
    warning = "";
    action();
    draw();
  } catch (error) {
    warning = "This browser's storage is full or blocked. Export the conversation to keep it.";
    draw(error.name === "QuotaExceededError" ? stored() : []);
  }
}

watch("value", () => withStorage(save));
window.addEventListener("storage", () => draw());
withStorage(() => {
  const last = stored().find((entry) => entry.id === sessionStorage.getItem(OPEN));
  if (last && !props.value) setTimeout(() => open(last));
});
