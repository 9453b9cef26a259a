// Times as people read and type them.

/** Such as 1:05, 1:02:05, or with two decimals 1:05.25. */
export function clock(time, decimals = 0) {
  const rounded = decimals ? Number(time.toFixed(decimals)) : Math.floor(time);
  const hours = Math.floor(rounded / 3600);
  const minutes = Math.floor(rounded / 60) % 60;
  const seconds = (rounded % 60).toFixed(decimals).replace(/^\d\b/, "0$&");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}

/** The seconds in 65.25, 1:05.25 or 00:01:05,250. */
export function parseClock(text) {
  if (!/^(\d{1,2}:){0,2}\d{1,5}([.,]\d*)?$/.test(text.trim())) {
    throw new Error(`"${text}" is not a time. Write it like 1:05.25.`);
  }
  const parts = text.replace(",", ".").split(":");
  return parts.reduce((total, part) => 60 * total + Number(part), 0);
}
