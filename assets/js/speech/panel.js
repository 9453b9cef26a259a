import { make, reporting, setText, tell } from "./dom.js";
import { download, formatButtons } from "./downloads.js";
import { Draft } from "./draft.js";
import { tidy } from "./edits.js";
import { DOUBTFUL, Lines } from "./lines.js";
import { Player } from "./player.js";
import { Search } from "./search.js";
import { clock } from "./time.js";
import { Tools } from "./tools.js";

/** The open transcript: its name, notices and downloads, around the player and the parts that edit it. */
export class Panel {
  #root;
  #services;
  #languages; // names by code
  #player;
  #shown = {};

  constructor(root, services, { languages, canAsk }) {
    this.#root = root;
    this.#services = services;
    this.#languages = new Map(languages);
    const { library, server } = services;
    const find = (selector) => root.querySelector(selector);

    const draft = new Draft(library);
    const lines = new Lines(find("#transcript"), library, draft, ({ start, end }) => this.#player.play(start, end));
    this.#player = new Player(find(".player"), services, (time) => lines.follow(time));
    new Tools(root, library, draft, lines);
    new Search(find(".search"), find(".toggle-search"), library, draft, lines);

    const action = (run) => reporting(find(".fault"), run);
    find(".downloads").append(...formatButtons(action((extension) => download(server, library.current, extension))));
    find(".name").onchange = ({ target }) =>
      library.change(library.current.id, { name: tidy(target.value) || "Untitled" });
    find(".again").onclick = action(() => this.#transcribeAgain(library.current));
    find(".attach").onchange = action(({ target }) => this.#attach(library.current, target));
    find(".ask").onclick = () => ask(library.current);
    find(".ask").hidden = !canAsk;
    library.watch(() => this.#draw());
  }

  async #transcribeAgain({ id, name, tracks, transcript }) {
    const { library, recordings, queue, options } = this.#services;
    const { original } = await recordings.get(id);
    if (!original) throw new Error("This browser does not have the recording. Add it first.");
    const track = tracks.length > 1 ? Number(this.#root.querySelector(".track").value) : null;
    library.open(queue.add(name, original, { ...options.value, track }));
    if (!transcript.segments.length) {
      library.remove(id);
      await recordings.remove(id);
    }
  }

  async #attach({ id, track }, picker) {
    const { server, recordings } = this.#services;
    const [file] = picker.files;
    picker.value = "";
    await recordings.put(id, { original: file });
    await recordings.prepare(id, await server.upload(file), track);
  }

  #draw() {
    const { library } = this.#services;
    const find = (selector) => this.#root.querySelector(selector);
    const record = library.current;
    find(".placeholder").hidden = Boolean(record);
    find(".document").hidden = !record;
    if (!record) return;

    const work = library.workOn(record.id);
    this.#root.classList.toggle("busy", Boolean(work));
    this.#root.classList.toggle("empty", !record.transcript.segments.length);
    find(".again").disabled = Boolean(work);
    find(".working").hidden = !work;
    setText(find(".working span"), work?.stage ?? "");
    if (work?.fraction) find(".working progress").value = work.fraction;
    else find(".working progress").removeAttribute("value");

    if (record.id !== this.#shown.id) {
      tell(find(".fault"), "");
      find("#transcript").scrollTop = 0;
    }
    if (record.id !== this.#shown.id || record.name !== this.#shown.name) find(".name").value = record.name;
    if (record.tracks !== this.#shown.tracks) this.#drawTracks(record);
    if (record !== this.#shown) {
      find(".notices").replaceChildren(...this.#notices(record));
      find(".facts").replaceChildren(...this.#facts(record).map((fact) => make("span", {}, fact)));
    }
    this.#shown = record;
  }

  #drawTracks({ tracks, track: chosen }) {
    const choices = tracks.map((track) => {
      const label = [`Track ${track.number}`, track.language, track.title].filter(Boolean).join(", ");
      return make("option", { value: track.number, selected: chosen ? track.number === chosen : track.default }, label);
    });
    const picker = this.#root.querySelector(".track");
    picker.replaceChildren(...choices);
    picker.hidden = tracks.length < 2;
  }

  #notices({ transcript, error, outcome }) {
    const nodes = error ? [make("p", { className: "notice failed" }, error)] : [];
    for (const { text, start, end } of transcript.notices ?? []) {
      const node = make("p", { className: "notice" }, text);
      if (start !== null && end !== null) {
        const times = `${clock(start)} to ${clock(Math.ceil(end))}`;
        node.prepend(make("button", { type: "button", onclick: () => this.#player.play(start, end) }, times), " ");
      }
      nodes.push(node);
    }
    const wasHeard = "duration" in transcript && outcome !== "Stopped";
    if (wasHeard && !nodes.length && !transcript.segments.length) {
      nodes.push(make("p", { className: "notice" }, "No speech was found."));
    }
    return nodes;
  }

  #facts({ transcript, outcome }) {
    const { segments, language, language_probability: probability } = transcript;
    const main = [...this.#languages.values()].find((name) => name.toLowerCase() === language);
    const others = new Set(segments.map((segment) => this.#languages.get(segment.language)));
    others.delete(main);
    const hasDoubts = segments.some(({ words }) => words.some((word) => word.probability < DOUBTFUL));
    return [
      probability ? `${main} (detected, ${Math.round(100 * probability)}%)` : main,
      ...others,
      outcome,
      hasDoubts && "Dotted words are doubtful",
    ].filter(Boolean);
  }
}

/** The Chat tab listens for this, and attaches the transcript as a document whose pages are named by their times. */
function ask({ name, transcript }) {
  const pages = transcript.segments.map(({ start, speaker, text }) => ({
    label: clock(start),
    text: speaker ? `${speaker}: ${text}` : text,
  }));
  window.dispatchEvent(new CustomEvent("quartet:ask", { detail: { name, pages } }));
}
