// Calls to a block's actions, and files to and from the server. demos/ui/actions.py is the other end.

import { browserId } from "./store.js";

const RETRY_MS = 1000;
const MEGABYTE = 1e6;
const GATEWAY_STATUSES = [502, 503, 504];

/**
 * What a module's `start` is given.
 * @template Setup
 * @typedef {{ element: HTMLElement, setup: Setup, client: Client, trigger: (event: string, data: object) => void }} Block
 */

/** @typedef {{ version: string, script: string, setup: unknown, address: object, uploadMb: number }} BlockSpec */
/** @typedef {{ signal?: AbortSignal, onProgress?: (fraction: number) => void }} UploadOptions */

/** The request or its answer was lost, as opposed to refused. Asking again may work. */
export class NoAnswer extends Error {
  message = "The connection to the server was lost.";
}

/** The login is no longer valid, as after a restart of the server. */
export class SignedOut extends Error {
  message = "Log in again to go on: reload the page. Your work is kept.";
}

/** @param {BlockSpec} spec @param {HTMLElement} element @param {Block<unknown>["trigger"]} trigger */
export async function startBlock(spec, element, trigger) {
  const { start } = await import(`../${spec.script}`);
  await start({ element, setup: spec.setup, client: new Client(spec), trigger });
}

export class Client {
  #spec;
  /** @type {WeakMap<Blob, string>} */
  #paths = new WeakMap(); // of the files that the server has had

  /** @param {BlockSpec} spec */
  constructor(spec) {
    this.#spec = spec;
  }

  /**
   * An action's frames. Aborting `signal`, or leaving the loop, stops the work on the server.
   * @template [T=any]
   * @param {string} action @param {object} values @param {{ signal?: AbortSignal }} options
   * @returns {AsyncGenerator<T>}
   */
  async *stream(action, values = {}, { signal } = {}) {
    const { address, version } = this.#spec;
    const data = { action, version, values: JSON.stringify(values) };
    // Gradio wants the name of a session. Calls keep no state, so all share one.
    const body = JSON.stringify({ ...address, session_hash: "scripts", data });
    const headers = { "Content-Type": "application/json", "X-Quartet-Browser": browserId() };
    const response = await request(serverUrl("gradio_api/component_server"), { method: "POST", headers, body, signal });
    for await (const event of events(response)) {
      signal?.throwIfAborted();
      if (event.end) return;
      if ("error" in event) throw new Error(event.error);
      yield event.frame;
    }
    signal?.throwIfAborted();
    throw new NoAnswer();
  }

  /**
   * An action's result, which is its last frame.
   * @template [T=any]
   * @param {string} action @param {object} [values] @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<T>}
   */
  async call(action, values, options) {
    let result;
    for await (const frame of this.stream(action, values, options)) result = frame;
    return result;
  }

  /** The file's path on the server. It is sent only if it is not there. @param {Blob} file @param {UploadOptions} options */
  async upload(file, options = {}) {
    // The server would hang up on it, which looks like a lost connection.
    const size = Math.ceil(file.size / MEGABYTE);
    const limit = this.#spec.uploadMb;
    if (size > limit) throw new Error(`The file has ${size} MB; the limit (upload_mb) is ${limit}.`);
    const known = this.#paths.get(file);
    if (known && (await this.call("has_upload", { path: known }, options))) return known;
    // So would a file that has been moved since it was chosen.
    await file.slice(0, 1).arrayBuffer();
    const response = await checked(await postFile(file, options));
    const [path] = /** @type {string[]} */ (await response.json());
    this.#paths.set(file, path);
    return path;
  }

  /** @param {string} path */
  async download(path) {
    const response = await request(fileUrl(path));
    const file = await response.blob().catch(() => Promise.reject(new NoAnswer()));
    this.#paths.set(file, path);
    return file;
  }
}

/**
 * Repeat `attempt` through a break in the connection, until it is answered or `signal` is aborted.
 * @template T
 * @param {() => Promise<T>} attempt @param {{ signal?: AbortSignal, onBreak?: () => void }} options
 */
export async function persist(attempt, { signal, onBreak } = {}) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof NoAnswer) || signal?.aborted) throw error;
      onBreak?.();
      await pause(RETRY_MS);
    }
  }
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** The address of `path` beside the page, which a proxy may have put under a prefix. @param {string} path */
export function serverUrl(path) {
  return new URL(path.replace(/^\//, ""), document.baseURI).href;
}

/** The address of a file in the server's upload folder. @param {string} path */
export function fileUrl(path) {
  return serverUrl(`gradio_api/file=${encodeURIComponent(path)}`);
}

/** @param {string} url @param {RequestInit} options */
async function request(url, options = {}) {
  const response = await fetch(url, options).catch(() => {
    options.signal?.throwIfAborted();
    throw new NoAnswer();
  });
  return checked(response);
}

/** @param {Response} response */
async function checked(response) {
  if (response.ok) return response;
  if (response.status === 401) throw new SignedOut();
  const body = await response.json().catch(() => null);
  const cause = body?.error?.message ?? body?.detail;
  if (typeof cause === "string" && response.status !== 404) throw new Error(cause);
  if (GATEWAY_STATUSES.includes(response.status)) throw new NoAnswer();
  throw new Error(`The server answered with status ${response.status}. Reload the page.`);
}

/** The data of server-sent events, until the stream ends or breaks. @param {Response} response */
async function* events(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  try {
    for (;;) {
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (value === undefined) return;
      const lines = value.split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** `fetch` cannot report an upload's progress. @param {Blob} file @param {UploadOptions} options @returns {Promise<Response>} */
function postFile(file, { signal, onProgress }) {
  signal?.throwIfAborted();
  const form = new FormData();
  form.append("files", file, "upload"); // its own name may be one that the server's disk refuses
  return new Promise((resolve, reject) => {
    const upload = new XMLHttpRequest();
    upload.open("POST", serverUrl("gradio_api/upload"));
    upload.setRequestHeader("X-Quartet-Browser", browserId());
    upload.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    upload.onerror = () => reject(new NoAnswer());
    upload.onabort = () => reject(signal?.reason);
    upload.onload = () => resolve(new Response(upload.responseText, { status: upload.status }));
    signal?.addEventListener("abort", () => upload.abort());
    upload.send(form);
  });
}
