// Calls to the functions of demos/speech, and files to and from the server.
import { pause } from "./dom.js";

const RETRY_MS = 1000;
const MEGABYTE = 1e6;

/** The request or its answer was lost, as opposed to refused. */
export class NoAnswer extends Error {
  message = "The server did not answer. Try again, and if that fails, reload the page. Your transcripts are kept.";
}

export class Server {
  #functions;
  #uploadMb;
  #uploads = new WeakMap(); // by Blob: its path on the server

  /** `functions` is what Gradio gives a script as `server`. */
  constructor(functions, uploadMb) {
    this.#uploadMb = uploadMb;
    this.#functions = functions;
  }

  async call(name, parameters = {}) {
    const answer = await this.#functions[name](parameters);
    if (!answer) throw new NoAnswer();
    if (answer.error) throw new Error(answer.error);
    return answer.result;
  }

  /** Repeat `request` through a break in the connection, until it is answered or `signal` is aborted. */
  async persist(request, { signal, onBreak } = {}) {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof NoAnswer) || signal?.aborted) throw error;
        onBreak?.();
        await pause(RETRY_MS);
      }
    }
  }

  /** The file's path on the server. It is sent only if the server does not have it from before. */
  async upload(file, { signal, onProgress } = {}) {
    // The server would hang up on it, which looks like a broken connection.
    if (file.size > this.#uploadMb * MEGABYTE) {
      throw new Error(
        `The file has ${Math.ceil(file.size / MEGABYTE)} MB; the limit (upload_mb) is ${this.#uploadMb}.`,
      );
    }
    const known = this.#uploads.get(file);
    if (known && (await this.call("has_upload", { file: known }))) return known;
    // A file that has been moved since it was chosen would otherwise fail like a broken connection.
    await file.slice(0, 1).arrayBuffer();
    const path = await send(file, signal, onProgress);
    this.#uploads.set(file, path);
    return path;
  }

  async download(path) {
    const response = await fetch(addressOf(path)).catch(() => null);
    if (!response) throw new NoAnswer();
    if (!response.ok) throw new Error("The server no longer has the recording.");
    const blob = await response.blob();
    this.#uploads.set(blob, path);
    return blob;
  }
}

export function addressOf(path) {
  return `gradio_api/file=${encodeURIComponent(path)}`;
}

/** Gradio's own `upload` reports no progress, and cannot be stopped. */
function send(file, signal, onProgress) {
  signal?.throwIfAborted();
  const form = new FormData();
  form.append("files", file, "recording");
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "gradio_api/upload");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    request.onerror = () => reject(new NoAnswer());
    request.onabort = () => reject(signal.reason);
    request.onload = () => {
      if (request.status === 200) resolve(request.response[0]);
      else reject(new Error(request.response?.error?.message ?? `The upload was refused (${request.status}).`));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}
