import { make, setText } from "./dom.js";

const MARGIN_SECONDS = 0.1; // played before and after a line
const TICK_MS = 80; // `timeupdate` comes too seldom to follow words
const SUBTITLE_DELAY_MS = 400; // after the last edit

/** Plays the open transcript's recording. A video shows its picture, with the subtitles that a download would have. */
export class Player {
  #root;
  #services;
  #onTime;
  #id = null;
  #loads = 0; // counted, so that a slow load cannot replace a later one
  #source; // of the media
  #media = null;
  #stopAt = Infinity;
  #ticker;
  #subtitled = null; // the transcript that the video's subtitles show
  #subtitleTimer;

  /** `onTime(seconds)` is called as the recording plays. */
  constructor(root, services, onTime) {
    this.#root = root;
    this.#services = services;
    this.#onTime = onTime;
    services.recordings.watch((id) => id === this.#id && this.#load());
    services.library.watch(() => this.#draw());
  }

  /** Play from `start`, and pause at `end`. */
  play(start, end) {
    if (!this.#media) return;
    this.#media.currentTime = Math.max(0, start - MARGIN_SECONDS);
    this.#stopAt = end + MARGIN_SECONDS;
    this.#media.play().catch(() => {}); // it rejects when another click interrupts it
  }

  #draw() {
    const { library } = this.#services;
    const id = library.current?.id ?? null;
    this.#root.classList.toggle("busy", Boolean(library.workOn(id)));
    if (id === this.#id) {
      this.#refreshSubtitles();
    } else {
      this.#id = id;
      this.#show(null);
      this.#load();
    }
  }

  async #load() {
    const load = ++this.#loads;
    if (!this.#id) return;
    const { original, copy, preparing } = await this.#services.recordings.get(this.#id);
    const source = copy ?? original;
    if (this.#media && source === this.#source) return;
    const media = source ? await mediaFor(source) : null;
    if (load !== this.#loads) return release(media);
    this.#source = source;
    if (media) this.#show(media);
    else if (preparing) this.#show(null, "Preparing playback…");
    else if (source) this.#show(null, "This browser cannot play the recording as it is.", { offersFile: true });
    else this.#show(null, "This browser does not have the recording.", { offersFile: true });
  }

  #show(media, message = "", { offersFile = false } = {}) {
    clearInterval(this.#ticker);
    release(this.#media);
    this.#media = media;
    this.#subtitled = null;
    this.#root.querySelector(".media").replaceChildren(media ?? "");
    this.#root.querySelector(".absent").hidden = !message;
    this.#root.querySelector(".absent label").hidden = !offersFile;
    setText(this.#root.querySelector(".absent small"), message);
    if (!media) return;
    media.onplay = () => (this.#ticker = setInterval(() => this.#tick(), TICK_MS));
    media.onpause = () => {
      clearInterval(this.#ticker);
      this.#stopAt = Infinity;
    };
    media.onseeked = () => {
      if (media.currentTime > this.#stopAt) this.#stopAt = Infinity; // the visitor has moved on
      this.#tick();
    };
    this.#refreshSubtitles();
  }

  #tick() {
    if (this.#media.seeking) return;
    if (this.#media.currentTime >= this.#stopAt) this.#media.pause();
    this.#onTime(this.#media.currentTime);
  }

  #refreshSubtitles() {
    const { library, server } = this.#services;
    const video = this.#media;
    const transcript = library.current?.transcript;
    if (!video?.videoWidth || library.workOn(this.#id) || transcript === this.#subtitled) return;
    this.#subtitled = transcript;
    clearTimeout(this.#subtitleTimer);
    this.#subtitleTimer = setTimeout(async () => {
      const text = await server.call("write_transcript", { transcript, extension: "vtt" }).catch(() => null);
      if (transcript !== this.#subtitled) return;
      if (text) setSubtitles(video, text);
      else this.#subtitled = null; // the next change tries again
    }, SUBTITLE_DELAY_MS);
  }
}

/** A video element if the file has a picture, an audio element if not, and null if it does not play. */
function mediaFor(source) {
  const src = source instanceof Blob ? URL.createObjectURL(source) : source;
  const video = make("video", { src, controls: true, playsInline: true, preload: "metadata" });
  return new Promise((resolve) => {
    video.onloadedmetadata = () => resolve(video.videoWidth ? video : make("audio", { src, controls: true }));
    video.onerror = () => resolve(release(video));
  });
}

function release(media) {
  if (!media) return;
  media.onplay = null;
  media.onpause = null;
  media.onseeked = null;
  media.pause();
  URL.revokeObjectURL(media.src);
}

function setSubtitles(video, text) {
  const old = video.querySelector("track");
  const src = URL.createObjectURL(new Blob([text], { type: "text/vtt" }));
  const element = make("track", { kind: "subtitles", label: "Transcript", src });
  const mode = old?.track.mode ?? "showing";
  if (old) {
    old.track.mode = "disabled"; // or its cue would stay on the picture
    URL.revokeObjectURL(old.src);
  }
  video.replaceChildren(element);
  element.track.mode = mode;
}
