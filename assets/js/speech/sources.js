import { make, reporting } from "./dom.js";
import { withTurns } from "./edits.js";
import { Microphone } from "./microphone.js";

const TRANSCRIPT_FILE = /\.(json|srt|vtt)$/i;
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** Where transcripts come from: files, examples, a recording and live captions. It also has the Stop button. */
export class Sources {
  #root;
  #services;
  #microphone = null;

  constructor(root, services, examples) {
    this.#root = root;
    this.#services = services;
    const action = (run) => reporting(root.querySelector(".notice"), run);

    const picker = root.querySelector(".files");
    picker.onchange = action(() => {
      const files = [...picker.files];
      picker.value = ""; // so that the same file can be chosen again
      return this.#addFiles(files);
    });
    const tab = root.parentElement;
    tab.ondragover = (event) => hasFiles(event) && event.preventDefault();
    tab.ondrop = action((event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      return this.#addFiles([...event.dataTransfer.files]);
    });
    examples.forEach((label, number) => {
      const onclick = action(() => this.#addExample(label, number));
      root.querySelector(".examples").append(make("button", { type: "button", onclick }, label));
    });

    this.#onMicrophone(".record", "Stop recording", (microphone) => this.#record(microphone));
    this.#onMicrophone(".captions", "Stop captions", (microphone) =>
      services.captions.run(datedName("Captions"), microphone, services.options.value),
    );
    root.querySelector(".stop").onclick = () => {
      if (this.#microphone?.isOpen) this.#microphone.close();
      else services.queue.stop();
    };
    services.library.watch(() => this.#draw());
  }

  async #addFiles(files) {
    const { queue, options, library } = this.#services;
    files.sort((a, b) => BY_NAME.compare(a.name, b.name));
    const recordings = files.filter((file) => !TRANSCRIPT_FILE.test(file.name));
    const ids = recordings.map((file) => queue.add(stemOf(file.name), file, options.value));
    if (ids.length) library.open(ids[0]);

    const faults = [];
    for (const file of files.filter((file) => TRANSCRIPT_FILE.test(file.name))) {
      await this.#openTranscript(file).catch((error) => faults.push(`${file.name}: ${error.message}`));
    }
    if (faults.length) throw new Error(faults.join(" "));
  }

  async #openTranscript(file) {
    const { server, library } = this.#services;
    const transcript = await server.call("open_transcript", { path: await server.upload(file) });
    transcript.segments = withTurns(transcript.segments);
    library.open(library.add(stemOf(file.name), { transcript }));
  }

  async #addExample(label, number) {
    const { server } = this.#services;
    this.#transcribe(label, await server.download(await server.call("example", { number })));
  }

  async #record(microphone) {
    const warn = (event) => event.preventDefault();
    window.addEventListener("beforeunload", warn); // until it ends, a recording exists only in this page
    await microphone.closed;
    window.removeEventListener("beforeunload", warn);
    this.#transcribe(datedName("Recording"), microphone.take());
  }

  #transcribe(name, file) {
    const { queue, options, library } = this.#services;
    library.open(queue.add(name, file, options.value));
  }

  /** Make a button open the microphone for `use`, and close it when pressed again. */
  #onMicrophone(selector, stopLabel, use) {
    const button = this.#root.querySelector(selector);
    const buttons = this.#root.querySelectorAll(".record, .captions");
    const meter = this.#root.querySelector("meter");
    const startLabel = button.textContent;
    const show = (label, disabled) => Object.assign(button, { textContent: label, disabled });

    button.onclick = reporting(this.#root.querySelector(".notice"), async () => {
      if (this.#microphone) return this.#microphone.close();
      for (const each of buttons) each.disabled = true;
      try {
        this.#microphone = await Microphone.open((level) => (meter.value = level));
        show(stopLabel, false);
        this.#draw();
        this.#microphone.closed.then(() => {
          show("Finishing…", true);
          this.#draw();
        });
        await use(this.#microphone);
      } finally {
        this.#microphone = null;
        button.textContent = startLabel;
        for (const each of buttons) each.disabled = false;
      }
    });
  }

  #draw() {
    const isListening = Boolean(this.#microphone?.isOpen);
    this.#root.querySelector("meter").hidden = !isListening;
    this.#root.querySelector(".stop").disabled = !isListening && !this.#services.queue.isRunning;
  }
}

function hasFiles(event) {
  return event.dataTransfer.types.includes("Files");
}

function stemOf(name) {
  return name.replace(/(?<=.)\.\w{1,5}$/, "");
}

/** Such as "Recording 2026-03-14 09.30", which is a good name for a file too. */
function datedName(kind) {
  const now = new Date();
  const local = new Date(now - now.getTimezoneOffset() * 60_000).toISOString();
  return `${kind} ${local.slice(0, 10)} ${local.slice(11, 16).replace(":", ".")}`;
}
