// The microphone of live captions. Gradio runs this with `element` and `trigger` in scope.
// One event is in flight at a time, so pieces arrive in order; on a slow link they grow longer, and none is lost.
const PIECE_MS = 500;
const TRIES = 4;
const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(Int16Array.from(samples, (x) => Math.max(-1, Math.min(1, x)) * 32767));
    return true;
  }
});`;
const CAUSES = {
  NotAllowedError: "The browser was not allowed to use the microphone. Allow it beside the address, and start again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "Another program is using the microphone.",
};

const [button, meter, notice] = ["button", "meter", ".notice"].map((part) => element.querySelector(part));
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let microphone = null;
let answered = () => {};

async function listen() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  let context = new AudioContext({ sampleRate: 16000 });
  let source;
  try {
    source = context.createMediaStreamSource(stream);
  } catch {
    // Some browsers do not resample a microphone. The server does it for them.
    context.close();
    source = (context = new AudioContext()).createMediaStreamSource(stream);
  }
  const opened = {
    rate: context.sampleRate,
    blocks: [],
    close() {
      if (microphone === opened) microphone = null;
      stream.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") context.close();
    },
  };
  await context.audioWorklet.addModule(URL.createObjectURL(new Blob([WORKLET], { type: "text/javascript" })));
  const tap = new AudioWorkletNode(context, "tap", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  tap.port.onmessage = ({ data }) => {
    // Blocks last 8 ms or less. Drawing every one would take CPU from a model on the same machine.
    if (opened.blocks.push(data) % 16 === 0) meter.value = Math.sqrt(Math.max(0, ...data) / 32767);
  };
  source.connect(tap);
  stream.getAudioTracks()[0].onended = opened.close;
  return opened;
}

// Base64 of a WAV file with 16-bit mono samples.
function wav(blocks, rate) {
  const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const format = Uint32Array.of(16, 0x10001, rate, 2 * rate, 0x100002);
  const parts = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", format, "data", Uint32Array.of(size), ...blocks];
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.readAsDataURL(new Blob(parts));
  });
}

// Whether the server took the event.
async function send(event, data) {
  for (let tries = 0; tries < TRIES; tries++) {
    const answer = new Promise((resolve) => (answered = resolve));
    trigger(event, data);
    if (await answer) return true;
    await pause(PIECE_MS << tries);
  }
  return false;
}

async function caption(opened) {
  let taken = await send("start_recording");
  for (let number = 0; taken && (microphone || opened.blocks.length); ) {
    const interval = pause(microphone ? PIECE_MS : 0);
    if (opened.blocks.length) {
      taken = await send("input", { number: number++, wav: await wav(opened.blocks.splice(0), opened.rate) });
    }
    await interval;
  }
  stop();
  if (!taken) tell("The captions ended, because the server stopped taking the audio.");
  await send("stop_recording");
}

function stop() {
  microphone?.close();
  show("Finishing…", false);
}

function show(label, enabled) {
  Object.assign(button, { textContent: label, disabled: !enabled });
  Object.assign(meter, { value: 0, hidden: !microphone });
}

function tell(text) {
  Object.assign(notice, { textContent: text, hidden: !text });
}

button.addEventListener("click", async () => {
  if (microphone) return stop();
  if (!navigator.mediaDevices) return tell("Browsers offer the microphone only over HTTPS or on localhost.");
  if (document.querySelector("#speech .downloads") && !confirm("Replace the transcript with new captions?")) return;
  tell("");
  show("Starting…", false);
  try {
    microphone = await listen();
    show("Stop captions", true);
    await caption(microphone);
  } catch (error) {
    tell(CAUSES[error.name] ?? `The microphone could not be opened (${error.name}).`);
  }
  show("Start captions", true);
});
document.addEventListener("captions-answered", ({ detail }) => answered(detail));
document.addEventListener("captions-stop", () => microphone && stop());
