// The visitor's files. The browser keeps them, and sends one again if the server no longer has it.

import { button, filePicker, iconButton, make, reporting } from "../kit/elements.js";

/** @import { Client } from "../kit/client.js" */

const FORMULAS = [
  ['France, "New Zealand"', "the text's own rows"],
  ["king - man + woman", "arithmetic, row by row"],
  ["blend(France, Japan, w)", "a blend; w is the slider"],
  ["tokens(4649, 30)", "by token id"],
  ["noise(rows=4, seed=1)", "random, as long as a token's"],
  ['image("cat.jpg")', "from the vision model's encoder; cat.jpg and coffee.jpg are always there"],
  ['file("rows.npy")', ".npy, .npz, safetensors, JSON or CSV"],
  ['project("x.npy", "W.npy", "b.npy")', "features × matrix + bias"],
];

export class LabFiles {
  /** @type {Map<string, Blob>} */
  #files = new Map(); // by the names that formulas use
  #list = make("ul");
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    const error = make("p.notice.failed", { role: "alert", hidden: true });
    const add = reporting(error, (/** @type {File[]} */ files) => this.#add(files));
    const picker = filePicker({ multiple: true }, add);
    const guide = FORMULAS.map(([formula, rows]) => [make("dt", {}, make("code", {}, formula)), make("dd", {}, rows)]);
    this.element = make(
      "details.own-files",
      {},
      make("summary", {}, "Formulas and files"),
      make("dl", {}, guide),
      button("Add files", () => picker.click()),
      picker,
      error,
      this.#list,
    );
  }

  /** Their paths on the server, by name. @param {AbortSignal} [signal] */
  async uploaded(signal) {
    const paths = [];
    for (const [name, file] of this.#files) paths.push([name, await this.#client.upload(file, { signal })]);
    return Object.fromEntries(paths);
  }

  /** @param {Record<string, string>} encoded in base64, by name */
  replace(encoded) {
    const decoded = (/** @type {string} */ text) => new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))]);
    this.#files = new Map(Object.entries(encoded).map(([name, text]) => [name, decoded(text)]));
    this.#draw();
  }

  /** Of two files with one name, the second becomes `name (2)`. @param {File[]} files */
  async #add(files) {
    for (const file of files) {
      await this.#client.upload(file); // which refuses one that is too large to hold
      const copy = new Blob([await file.arrayBuffer()]); // the file on disk may move or change
      const given = file.name.normalize("NFC"); // macOS hands over accents as separate characters
      let name = given;
      for (let number = 2; this.#files.has(name); number++) name = given.replace(/(\.[^.]*)?$/, ` (${number})$&`);
      this.#files.set(name, copy);
      this.#draw();
    }
  }

  #draw() {
    const entry = (/** @type {string} */ name) => {
      const remove = () => this.#files.delete(name) && this.#draw();
      return make("li", {}, make("code", {}, `"${name}"`), iconButton("close", `Remove ${name}`, remove));
    };
    this.#list.replaceChildren(...[...this.#files.keys()].map(entry));
  }
}
