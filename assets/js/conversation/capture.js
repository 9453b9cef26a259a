// The microphone and the camera.

import { button, make } from "./elements.js";

const CAUSES = {
  NotAllowedError: (device) => `The browser was not allowed to use the ${device}. Allow it beside the address.`,
  NotFoundError: (device) => `No ${device} was found.`,
  NotReadableError: (device) => `Another program is using the ${device}.`,
};

async function openDevice(device, constraints) {
  if (!navigator.mediaDevices) throw new Error(`Browsers allow the ${device} only over HTTPS or on localhost.`);
  try {
    return await navigator.mediaDevices.getUserMedia(constraints);
  } catch (error) {
    throw new Error(CAUSES[error.name]?.(device) ?? `The ${device} could not be opened.`);
  }
}

function closeDevice(stream) {
  for (const track of stream.getTracks()) track.stop();
}

/** Start recording. `recorded` gives the sound once `stop` is called, or the microphone goes away. */
export async function record() {
  const stream = await openDevice("microphone", { audio: true });
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  recorder.start();
  return { stop: () => recorder.stop(), recorded: recorded.finally(() => closeDevice(stream)) };
}

/** Show the camera in a dialog inside `parent`. Gives a JPEG, or null if the dialog is dismissed. */
export async function photograph(parent) {
  const stream = await openDevice("camera", { video: { facingMode: "environment", width: { ideal: 1920 } } });
  const video = make("video", { srcObject: stream, autoplay: true, muted: true, playsInline: true });
  const take = button("Take the picture", () => dialog.close("take"), { disabled: true });
  const dialog = make("dialog", { ariaLabel: "Camera" }, video);
  dialog.append(
    make(
      "div.actions",
      {},
      button("Cancel", () => dialog.close()),
      take,
    ),
  );
  video.onplaying = () => (take.disabled = false);
  parent.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));

  const canvas = make("canvas", { width: video.videoWidth, height: video.videoHeight });
  const isTaken = dialog.returnValue === "take";
  if (isTaken) canvas.getContext("2d").drawImage(video, 0, 0);
  closeDevice(stream);
  dialog.remove();
  return isTaken ? new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92)) : null;
}
