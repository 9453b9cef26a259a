// The browser holds a transcript and the server writes it, so each format has one implementation.
import { make } from "./dom.js";

const EXTENSIONS = ["txt", "srt", "vtt", "json"];

/** A button for each format. `onPick` is given its extension. */
export function formatButtons(onPick) {
  return EXTENSIONS.map((extension) =>
    make("button", { type: "button", onclick: () => onPick(extension) }, extension.toUpperCase()),
  );
}

export async function download(server, { name, transcript }, extension) {
  const text = await server.call("write_transcript", { transcript, extension });
  save(`${name}.${extension}`, text);
}

export async function downloadZip(server, records, extension) {
  const files = records.map(({ name, transcript }) => [name, transcript]);
  const base64 = await server.call("write_zip", { files, extension });
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  save("Transcripts.zip", bytes);
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
