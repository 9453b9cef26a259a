// Taking a picture with the camera.

import { button, make } from "../kit/elements.js";
import { closeDevice, openDevice } from "../kit/microphone.js";

/** A JPEG, or null if the dialog is dismissed. @param {Element} parent @returns {Promise<Blob | null>} */
export async function photograph(parent) {
  const stream = await openDevice("camera", { video: { facingMode: "environment", width: { ideal: 1920 } } });
  const video = make("video", { srcObject: stream, autoplay: true, muted: true, playsInline: true });
  const dialog = make("dialog", { ariaLabel: "Camera" }, video);
  const take = button("Take the picture", () => dialog.close("take"), { disabled: true });
  const cancel = button("Cancel", () => dialog.close());
  dialog.append(make("div.actions", {}, cancel, take));
  video.onplaying = () => (take.disabled = false);
  parent.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));

  const canvas = make("canvas", { width: video.videoWidth, height: video.videoHeight });
  const isTaken = dialog.returnValue === "take";
  if (isTaken) canvas.getContext("2d")?.drawImage(video, 0, 0);
  closeDevice(stream);
  dialog.remove();
  return isTaken ? new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92)) : null;
}
