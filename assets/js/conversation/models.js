// What the page knows of the server's models.

// A stream that stayed open through a long download would take one of the browser's six connections.
const POLL_MS = 1000;

/** Fires "change". `chosen` is the model that the tab is about: the conversation's own, or the vision model. */
export class Models extends EventTarget {
  chat = [];
  vision = null;
  canLoad = false; // whether this visitor may load another
  #tab;
  #server;
  #name = null;
  #turn = 0; // only the latest look at the models counts

  constructor({ tab, server, known }) {
    super();
    this.#tab = tab;
    this.#server = server;
    Object.assign(this, known);
  }

  /** The chat model that answers. The first one stands in for a name that this server does not have. */
  get reader() {
    return this.chat.find((model) => model.name === this.#name) ?? this.chat[0];
  }

  get chosen() {
    return this.#tab === "vision" ? this.vision : this.reader;
  }

  get canRead() {
    return Boolean(this.reader) && !this.reader.base_model;
  }

  get canLook() {
    return Boolean(this.vision || this.reader?.sees);
  }

  /** Whether text is continued as it stands, since the model has no chat template. */
  get completes() {
    return Boolean(this.chosen?.base_model);
  }

  choose(name) {
    if (name === this.#name) return;
    this.#name = name;
    this.watch();
  }

  /** Start the chosen model if need be, and follow it until it has loaded or failed. */
  async watch({ retry = false } = {}) {
    const turn = ++this.#turn;
    // The next question reports a server that cannot be reached, and looks again.
    const { known } = await this.#server.result("models", { model: this.#name, retry }).catch(() => ({}));
    if (!known || turn !== this.#turn) return;
    Object.assign(this, known);
    this.dispatchEvent(new Event("change"));
    if (this.chosen.state === "loading") setTimeout(() => turn === this.#turn && this.watch(), POLL_MS);
  }

  /** Load a model from the Hub, and return its name. */
  async load(name, onProgress) {
    const { known, loaded } = await this.#server.result("load", { name }, { onProgress });
    Object.assign(this, known);
    return loaded;
  }
}
