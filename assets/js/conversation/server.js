// Calls to the server, over Gradio's HTTP API. demos/ui/conversation/calls.py is the other end.

const UNREACHABLE = "The connection to the server was lost.";
const FAILED = "The server failed. Its log has the details.";

/** The login is no longer valid, as after a restart of the server. */
export class SignedOut extends Error {
  name = "SignedOut";
}

/** The address of `path` under Gradio's root, which a proxy or a host page may have moved. */
export function serverUrl(path) {
  return `${window.gradio_config.root.replace(/\/$/, "")}${path}`;
}

async function request(path, options) {
  const response = await fetch(serverUrl(`${window.gradio_config.api_prefix}/${path}`), options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401) throw new SignedOut("Log in again to go on.");
  const body = await response.json().catch(() => ({}));
  const cause = body.error?.message ?? body.detail;
  throw new Error(typeof cause === "string" ? cause : `The server answered with status ${response.status}.`);
}

async function upload(file, signal) {
  const body = new FormData();
  body.append("files", file, "upload"); // its own name may be one that the server's disk refuses
  const response = await request("upload", { method: "POST", body, signal });
  const [path] = await response.json();
  return { path, meta: { _type: "gradio.FileData" } };
}

/** Server-sent events as [name, data], until the stream ends or `signal` hangs up. */
async function* events(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const hangUp = () => reader.cancel().catch(() => {});
  signal?.addEventListener("abort", hangUp);
  let unread = "";
  try {
    while (!signal?.aborted) {
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      unread += value;
      if (!value.includes("\n")) continue;
      const blocks = unread.split("\n\n");
      unread = blocks.pop();
      for (const block of blocks) {
        const match = /^event: (\w+)\ndata: (.*)$/s.exec(block);
        if (match) yield match.slice(1);
      }
    }
  } finally {
    hangUp();
  }
}

export class Server {
  #endpoint;

  constructor(endpoint) {
    this.#endpoint = endpoint;
  }

  /** The frames of one action. Aborting `signal`, or leaving the loop, stops the work on the server. */
  async *call(action, values, { file, signal } = {}) {
    const data = [action, JSON.stringify(values), file ? await upload(file, signal) : null];
    signal?.throwIfAborted();
    // These two requests are never aborted: the server stops a job only when its open stream is closed.
    const headers = { "Content-Type": "application/json" };
    const queued = await request(`call/${this.#endpoint}`, { method: "POST", headers, body: JSON.stringify({ data }) });
    const { event_id: id } = await queued.json();
    for await (const [name, text] of events(await request(`call/${this.#endpoint}/${id}`), signal)) {
      signal?.throwIfAborted();
      if (name === "complete") return;
      if (name === "error") throw new Error(FAILED);
      if (name !== "generating") continue;
      const frame = JSON.parse(JSON.parse(text)[0]);
      if (frame.error) throw new Error(frame.error);
      yield frame;
    }
    signal?.throwIfAborted();
    throw new Error(UNREACHABLE);
  }

  /** All the frames of an action, merged. */
  async result(action, values, { onProgress, ...options } = {}) {
    const merged = {};
    for await (const frame of this.call(action, values, options)) {
      if (frame.progress) onProgress?.(frame.progress);
      Object.assign(merged, frame);
    }
    return merged;
  }
}
