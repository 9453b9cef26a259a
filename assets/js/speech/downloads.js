// The browser holds a transcript and the server writes it, so each format has one implementation.
/** @import { Download } from "./records.js" */
import { button, download } from "../kit/elements.js";

const FORMATS = { srt: "SRT", vtt: "VTT", txt: "TXT", "timed.txt": "TXT with times", json: "JSON" };

/** @param {(format: string) => unknown} onPick */
export function formatButtons(onPick) {
  return Object.entries(FORMATS).map(([format, label]) => button(label, () => onPick(format)));
}

/** @param {Download} written */
export function save(written) {
  download(written.name, blobOf(written));
}

/** @param {Download} written */
export function blobOf({ base64 }, type = "application/octet-stream") {
  return new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], { type });
}
