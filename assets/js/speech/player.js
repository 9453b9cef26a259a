/** @import { Tab } from "./main.js" */
import { filePicker, make, part, setText, tell } from "../kit/elements.js";
import { blobOf } from "./downloads.js";

const MARGIN_SECONDS = 0.1; // played before and after a line
const TICK_MS = 80; // `timeupdate` comes too seldom to follow words
const SUBTITLE_DELAY_MS = 400; // after the last edit

/**
 * Plays the open transcript's recording. A video shows its picture, with the subtitles that a download would have.
 * @param {Tab} tab @param {(seconds: number) => void} onTime
 */
export function showPlayer(tab, onTime) {
  const { element, client, library, recordings } = tab;
  const video = part(element, "video", HTMLVideoElement);
  const audio = part(element, "audio", HTMLAudioElement);
  const media = () => (video.videoWidth ? video : audio);
  /** @type {{ id?: string, source?: Blob | string, preparing?: boolean, subtitled?: object }} */
  const shown = {};
  let stopAt = Infinity;

  async function load() {
    const { id, original, copy, preparing } = await recordings.get(library.openId);
    if (id !== library.openId) return;
    const source = copy ?? original;
    if (source !== shown.source) {
      URL.revokeObjectURL(video.src);
      video.src = audio.src = source instanceof Blob ? URL.createObjectURL(source) : (source ?? "");
    }
    Object.assign(shown, { id, source, preparing });
    draw();
  }

  function draw() {
    const isReady = media().readyState > 0;
    for (const each of [video, audio]) each.hidden = !isReady || each !== media();
    const lack = shown.source ? audio.error && "cannot play the recording as it is" : "does not have the recording";
    const message = shown.preparing ? "Preparing playback…" : lack && `This browser ${lack}.`;
    tell(part(element, ".player small"), !isReady && message);
    setText(part(element, ".player label span"), shown.source ? "Replace the recording" : "Add the recording");
    tab.editor.duration = Number.isFinite(media().duration) ? media().duration : null;

    const { transcript } = tab.editor;
    if (video.hidden || library.jobs.get(library.openId) || transcript === shown.subtitled) return;
    shown.subtitled = transcript;
    setTimeout(() => transcript === shown.subtitled && subtitle(transcript), SUBTITLE_DELAY_MS);
  }

  /** @param {object} transcript */
  async function subtitle(transcript) {
    const file = await client.call("write_file", { file: { name: "", transcript }, format: "vtt" }).catch(() => null);
    if (!file || transcript !== shown.subtitled) return;
    const old = part(video, "track", HTMLTrackElement);
    const src = URL.createObjectURL(blobOf(file, "text/vtt"));
    const subtitles = make("track", { kind: "subtitles", label: old.label, src });
    subtitles.track.mode = old.src ? old.track.mode : "showing";
    old.track.mode = "disabled"; // or its cue would stay on the picture
    URL.revokeObjectURL(old.src);
    old.replaceWith(subtitles);
  }

  function tick() {
    const { seeking, paused, currentTime } = media();
    if (!seeking && currentTime >= stopAt) media().pause();
    if (!seeking) onTime(currentTime);
    if (paused) stopAt = Infinity;
    else setTimeout(tick, TICK_MS);
  }

  for (const each of [video, audio]) {
    each.onloadedmetadata = each.onerror = draw;
    each.onplay = tick;
    each.onseeking = () => {
      if (each.currentTime > stopAt) stopAt = Infinity; // the visitor has moved on
      onTime(each.currentTime);
    };
  }
  const picker = filePicker({ className: "attach", hidden: false }, ([file]) => {
    tab.editor.attempt(({ id }) => file && recordings.prepare(id, library.current?.track ?? null, file));
  });
  part(element, ".player label").append(picker);
  recordings.onChange = load;
  library.watch(() => (library.openId === shown.id ? draw() : load()));

  /** Play from `start`, and pause at `end`. @param {number} start @param {number} end */
  function play(start, end) {
    const player = media();
    player.currentTime = Math.max(0, start - MARGIN_SECONDS);
    stopAt = end + MARGIN_SECONDS;
    player.play().catch(() => {}); // it rejects when there is no recording, or another click interrupts it
  }

  return { play, time: () => media().currentTime };
}
