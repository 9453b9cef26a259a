// Helpers for the Speech tab's views.

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Give `parent` these children. Those that it has stay in place, and so keep their focus and any click under way. */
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

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Show a message in `node`, or hide the node if there is none. */
export function tell(node, message) {
  setText(node, message ?? "");
  node.hidden = !message;
}

/** `action` as a listener whose errors appear in `node`. */
export function reporting(node, action) {
  return async (...values) => {
    tell(node, "");
    try {
      await action(...values);
    } catch (error) {
      tell(node, error.message);
    }
  };
}

export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
