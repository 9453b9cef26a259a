// Making and updating elements. A child that is a string is always text, never HTML.

const ICONS = {
  attach: "M20 11l-8.5 8.5a5 5 0 0 1-7-7L13 4a3.4 3.4 0 0 1 4.8 4.8L9.5 17a1.7 1.7 0 0 1-2.4-2.4L15 7",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  done: "M5 13l4 4L19 7",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5 11a7 7 0 0 0 14 0M12 18v3",
  next: "M9 6l6 6-6 6",
  previous: "M15 6l-6 6 6 6",
  retry: "M20 12a8 8 0 1 1-2.5-5.8M18 2v5h-5",
  undo: "M8 5L3 10l5 5M3 10h12a5 5 0 0 1 0 10h-3",
};

/** `make("p.notice", { role: "status" }, "text")`. Children that are false, null or empty are left out. */
export function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function button(label, onclick, properties = {}) {
  return make("button.labelled", { type: "button", onclick, ...properties }, label);
}

function icon(name) {
  return `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
}

export function iconButton(name, label, onclick, properties = {}) {
  const named = { type: "button", title: label, ariaLabel: label, innerHTML: icon(name) };
  return make("button.icon", { ...named, onclick, ...properties });
}

export function copyButton(label, getText) {
  const element = iconButton("copy", label, async () => {
    await copy(getText());
    element.innerHTML = icon("done");
    setTimeout(() => (element.innerHTML = icon("copy")), 1500);
  });
  return element;
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no clipboard object.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
}

/** A section that is folded at first. Its content is made when it is first opened. */
export function folded(selector, summary, makeContent, { open = false } = {}) {
  const details = make(selector, { open }, make("summary", {}, summary));
  const fill = () => details.open && details.childElementCount === 1 && details.append(makeContent());
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

export function progressBar({ stage, fraction }) {
  // A bar with no value is animated, which would take CPU from a model on the same machine.
  const bar = fraction != null && make("progress", { value: fraction, ariaLabel: stage });
  return make("div.working", { role: "status" }, make("span", {}, `${stage}…`), bar);
}

export function notice(text) {
  return text && make("p.notice", { role: "status" }, text);
}

export function failure(text) {
  return text && make("p.notice.failed", { role: "alert" }, text);
}

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function filePicker(properties, onFiles) {
  const input = make("input", { type: "file", hidden: true, ...properties });
  input.onchange = () => {
    onFiles([...input.files]);
    input.value = ""; // so that the same file can be chosen again
  };
  return input;
}

/** Show a stored value in a field, unless the visitor is typing there. */
export function showValue(field, value) {
  const typing = field === document.activeElement && document.hasFocus();
  if (!typing && field.value !== String(value)) field.value = value;
}

/** Make `children` the children of `parent`, without moving those that are in place. */
export function setChildren(parent, children) {
  for (const child of [...parent.children]) {
    if (!children.includes(child)) child.remove();
  }
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** A part of the page that is drawn again only when what it shows has changed. */
export class Region {
  #key;

  constructor(selector = "div", properties = {}) {
    this.element = make(selector, properties);
  }

  show(shown, draw) {
    const key = JSON.stringify([shown]);
    if (key === this.#key) return;
    this.#key = key;
    this.element.replaceChildren(...[draw()].flat(2).filter(Boolean));
  }
}

/** Run `draw`. If it replaces the focused button, the focus goes to the last one of that name. */
export function keepingFocus(container, draw) {
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  draw();
  if (!focused || focused.isConnected) return;
  const name = (element) => element.ariaLabel ?? element.textContent;
  const twin = [...container.querySelectorAll("button:enabled")].findLast((other) => name(other) === name(focused));
  (twin ?? container).focus({ preventScroll: true });
}
