// Making and updating elements. A child that is a string is always text, never HTML.

const ICONS = {
  attach: "M20 11l-8.5 8.5a5 5 0 0 1-7-7L13 4a3.4 3.4 0 0 1 4.8 4.8L9.5 17a1.7 1.7 0 0 1-2.4-2.4L15 7",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  close: "M6 6l12 12M18 6L6 18",
  comment: "M4 5h16v11h-9l-5 4v-4H4z",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  done: "M5 13l4 4L19 7",
  down: "M7 13V4H3v9zM7 13l4 8a3 3 0 0 0 2.5-3.5L13 14h6a2 2 0 0 0 2-2.4l-1.3-6A2 2 0 0 0 17.7 4H7",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5 11a7 7 0 0 0 14 0M12 18v3",
  next: "M9 6l6 6-6 6",
  previous: "M15 6l-6 6 6 6",
  retry: "M20 12a8 8 0 1 1-2.5-5.8M18 2v5h-5",
  undo: "M8 5L3 10l5 5M3 10h12a5 5 0 0 1 0 10h-3",
  up: "M7 11v9H3v-9zM7 11l4-8a3 3 0 0 1 2.5 3.5L13 10h6a2 2 0 0 1 2 2.4l-1.3 6a2 2 0 0 1-2 1.6H7",
};

/** @typedef {Node | string | false | 0 | null | undefined | Child[]} Child */
/** @typedef {Partial<HTMLButtonElement>} ButtonProperties */
/** @typedef {(event: MouseEvent) => unknown} OnClick */
/** @typedef {HTMLElementTagNameMap} Tags */
/**
 * The element that a selector such as "p.notice" makes.
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Made<Tag> : S extends keyof Tags ? Tags[S] : never} Made
 */

/**
 * `make("p.notice", { role: "status" }, "text")`. Children that are false, null or empty are left out.
 * @template {string} S
 * @param {S} selector @param {Partial<Made<S>>} [properties] @param {Child[]} children
 */
export function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.classList.add(...classes);
  element.append(...nodesOf(children));
  return /** @type {Made<S>} */ (element);
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  return child ? [child] : [];
}

/**
 * The element inside `root` that must be there.
 * @template {Element} [T=HTMLElement]
 * @param {ParentNode} root @param {string} selector @param {new () => T} [type]
 */
export function part(root, selector, type) {
  const element = root.querySelector(selector);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`The page has no ${selector}.`);
  return /** @type {T} */ (element);
}

/** @param {string} label @param {OnClick} onclick @param {ButtonProperties} [properties] */
export function button(label, onclick, properties) {
  return make("button.labelled", { type: "button", onclick, ...properties }, label);
}

/** @param {keyof typeof ICONS} name */
function icon(name) {
  return `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
}

/** @param {keyof typeof ICONS} name @param {string} label @param {OnClick} onclick @param {ButtonProperties} [properties] */
export function iconButton(name, label, onclick, properties) {
  const named = { title: label, ariaLabel: label, innerHTML: icon(name) };
  return make("button.icon", { type: "button", ...named, onclick, ...properties });
}

/** @param {string} label @param {() => string} getText */
export function copyButton(label, getText) {
  const element = iconButton("copy", label, async () => {
    await copy(getText());
    element.innerHTML = icon("done");
    setTimeout(() => (element.innerHTML = icon("copy")), 1500);
  });
  return element;
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no clipboard object.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
}

/**
 * A section that is folded at first. Its content is made when it is first opened.
 * @param {"details" | `details.${string}`} selector @param {Child} summary @param {() => Node | string} makeContent
 */
export function folded(selector, summary, makeContent, { open = false } = {}) {
  const details = make(selector, { open }, make("summary", {}, summary));
  const fill = () => details.open && details.childNodes.length === 1 && details.append(makeContent());
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

/** @param {{ stage: string, fraction?: number | null }} progress */
export function progressBar({ stage, fraction }) {
  // A bar with no value is animated, which would take CPU from a model on the same machine.
  const bar = typeof fraction === "number" && make("progress", { value: fraction, ariaLabel: stage });
  return make("div.working", { role: "status" }, make("span", {}, `${stage}…`), bar);
}

/** @param {string | false | null} [text] */
export function notice(text) {
  return text ? make("p.notice", { role: "status" }, text) : "";
}

/** @param {string | false | null} [text] */
export function failure(text) {
  return text ? make("p.notice.failed", { role: "alert" }, text) : "";
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} name @param {Blob} file */
export function download(name, file) {
  const href = URL.createObjectURL(file);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Partial<HTMLInputElement>} properties @param {(files: File[]) => unknown} onFiles */
export function filePicker(properties, onFiles) {
  const input = make("input", { type: "file", hidden: true, ...properties });
  input.onchange = () => {
    onFiles([...(input.files ?? [])]);
    input.value = ""; // so that the same file can be chosen again
  };
  return input;
}

/** `element` has the class "dropping" while files are held over it. @param {HTMLElement} element @param {(files: File[]) => unknown} onFiles */
export function acceptDrops(element, onFiles) {
  element.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    element.classList.add("dropping");
  };
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    element.classList.remove("dropping");
    onFiles([...event.dataTransfer.files]);
  };
}

/**
 * Give `parent` these children. Those that it has stay in place, and so keep their focus and any click under way.
 * @param {Element} parent @param {Element[]} children
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Show a message in `node`, or hide the node if there is none. @param {HTMLElement} node @param {string | false | null} [message] */
export function tell(node, message) {
  setText(node, message || "");
  node.hidden = !message;
}

/**
 * `action` as a listener whose errors appear in `node`.
 * @template {unknown[]} Values
 * @param {HTMLElement} node @param {(...values: Values) => unknown} action
 */
export function reporting(node, action) {
  return async (/** @type {Values} */ ...values) => {
    tell(node, "");
    try {
      await action(...values);
    } catch (error) {
      tell(node, messageOf(error));
    }
  };
}

/** Show a stored value in a field, unless the visitor is typing there. @param {HTMLElement & { value: string }} field @param {string | number} value */
export function showValue(field, value) {
  const typing = field === document.activeElement && document.hasFocus();
  if (!typing && field.value !== String(value)) field.value = String(value);
}

/** A part of the page that is drawn again only when what it shows has changed. */
export class Region {
  #key = "";

  /** @param {keyof Tags | `${keyof Tags}.${string}`} selector @param {Partial<HTMLElement>} [properties] */
  constructor(selector = "div", properties) {
    /** @type {HTMLElement} */
    this.element = make(/** @type {"span"} */ (selector), properties);
  }

  /** @param {unknown} shown @param {() => Child} draw */
  show(shown, draw) {
    const key = JSON.stringify([shown]);
    if (key === this.#key) return;
    this.#key = key;
    this.element.replaceChildren(...nodesOf(draw()));
  }
}

/** Run `draw`. If it replaces the focused button, the focus goes to the last one of that name. @param {HTMLElement} container @param {() => unknown} draw */
export function keepingFocus(container, draw) {
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  draw();
  if (!focused || focused.isConnected) return;
  const nameOf = (/** @type {Element} */ element) => element.ariaLabel ?? element.textContent;
  const buttons = [...container.querySelectorAll("button")];
  const twin = buttons.findLast((other) => !other.disabled && nameOf(other) === nameOf(focused));
  (twin ?? container).focus({ preventScroll: true });
}
