import { make } from "./dom.js";

const BEAMS = 5;

/** The form of options for the next transcription. */
export class Options {
  #form;

  /** `languages` is a list of `[code, name]`. */
  constructor(form, { languages, maxSpeakers }) {
    this.#form = form;
    form.onsubmit = (event) => event.preventDefault();
    for (const [code, name] of languages) form.elements.language.append(make("option", { value: code }, name));
    for (let count = 2; count <= maxSpeakers; count++) {
      form.elements.speakers.append(make("option", { value: count }, `Say who speaks, of ${count} people`));
    }
  }

  /** Hide the options that the model would refuse. */
  offer(features) {
    for (const label of this.#form.querySelectorAll("[data-needs]")) {
      label.hidden = !features.includes(label.dataset.needs);
    }
  }

  /** With the fields of the engine's SpeechOptions. */
  get value() {
    const { language, translate, prompt, beams, everything, speakers } = this.#form.elements;
    return {
      language: language.value || null,
      translate: translate.checked,
      prompt: prompt.value,
      beam_size: beams.checked ? BEAMS : 1,
      voice_detection: !everything.checked,
      diarize: speakers.value !== "",
      speaker_count: Number(speakers.value) || null,
    };
  }
}
