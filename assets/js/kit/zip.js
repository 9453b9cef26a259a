// Zip files as Blobs, so that no entry is ever whole in memory. The layouts are those of PKWARE's APPNOTE, 4.3 and 4.5.3.

const LOCAL_HEADER = 0x04034b50;
const DIRECTORY_HEADER = 0x02014b50;
const END = 0x06054b50;
const END_64 = 0x06064b50;
const END_64_LOCATOR = 0x07064b50;
const VERSION_64 = 45;
const EXTRA_64 = 1;
const IN_EXTRA_64 = 0xffffffff; // stands for a size or an offset that is in the Zip64 field
const UTF_8 = 0x800;
const STORED = 0;
const DEFLATED = 8;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

const u16 = (/** @type {number[]} */ ...values) => Uint16Array.from(values);
const u32 = (/** @type {number[]} */ ...values) => Uint32Array.from(values);
const u64 = (/** @type {number[]} */ ...values) => BigUint64Array.from(values, BigInt);

/** Entries are not compressed, since recordings already are. Sizes are always Zip64's, which go past 4 GB. */
export class ZipWriter {
  /** @type {Blob[]} */
  #entries = [];
  /** @type {Blob[]} */
  #directory = [];
  #size = 0;
  #modified = dosTime(new Date());

  /** @param {string} name @param {Blob} content */
  async add(name, content) {
    const nameBytes = new TextEncoder().encode(name);
    const sizes = u64(content.size, content.size);
    const described = [
      u16(VERSION_64, UTF_8, STORED),
      this.#modified,
      u32(await crc32(content), IN_EXTRA_64, IN_EXTRA_64),
      u16(nameBytes.length),
    ];
    const entry = new Blob([u32(LOCAL_HEADER), ...described, u16(20), nameBytes, u16(EXTRA_64, 16), sizes, content]);
    const located = [u16(28, 0, 0, 0), u32(0, IN_EXTRA_64), nameBytes, u16(EXTRA_64, 24), sizes, u64(this.#size)];
    this.#directory.push(new Blob([u32(DIRECTORY_HEADER), u16(VERSION_64), ...described, ...located]));
    this.#entries.push(entry);
    this.#size += entry.size;
  }

  finish() {
    const directory = new Blob(this.#directory);
    const count = this.#directory.length;
    const end64 = [
      u32(END_64),
      u64(44),
      u16(VERSION_64, VERSION_64),
      u32(0, 0),
      u64(count, count, directory.size, this.#size),
    ];
    const locator = [u32(END_64_LOCATOR, 0), u64(this.#size + directory.size), u32(1)];
    const end = [u32(END), u16(0, 0, 0xffff, 0xffff), u32(IN_EXTRA_64, IN_EXTRA_64), u16(0)];
    return new Blob([...this.#entries, directory, ...end64, ...locator, ...end], { type: "application/zip" });
  }
}

/** @param {Blob} file */
export async function isZip(file) {
  return file.size >= 4 && (await bytesOf(file, 0, 4)).getUint32(0, true) === LOCAL_HEADER;
}

/** By name: a function that gives the entry's content, once that is checked. Takes other programs' zips too. @param {Blob} zip */
export async function readZip(zip) {
  const directory = await directoryOf(zip);
  /** @type {Map<string, () => Promise<Blob>>} */
  const entries = new Map();
  for (let at = 0; at < directory.byteLength; ) {
    if (directory.getUint32(at, true) !== DIRECTORY_HEADER) throw new Error("The zip's list of files is damaged.");
    const [method, nameLength, extraLength, commentLength] = [10, 28, 30, 32].map((field) =>
      directory.getUint16(at + field, true),
    );
    const extraStart = at + 46 + nameLength;
    const name = new TextDecoder().decode(directory.buffer.slice(at + 46, extraStart));
    const large = largeNumbers(new DataView(directory.buffer, extraStart, extraLength));
    const [, packedSize, offset] = [24, 20, 42].map((field) => {
      const value = directory.getUint32(at + field, true);
      return value === IN_EXTRA_64 ? (large.shift() ?? value) : value;
    });
    const entry = { method, packedSize, offset, crc: directory.getUint32(at + 16, true) };
    entries.set(name, () => contentOf(zip, entry));
    at = extraStart + extraLength + commentLength;
  }
  return entries;
}

/** @param {Blob} zip */
async function directoryOf(zip) {
  // The end record has 22 bytes, and then a comment. A Zip64 locator of 20 bytes may come before it.
  const tail = await bytesOf(zip, Math.max(0, zip.size - 0xffff - 42), 0xffff + 42);
  let end = tail.byteLength - 22;
  while (end >= 0 && tail.getUint32(end, true) !== END) end--;
  if (end < 0) throw new Error("The zip is cut short. Its download may not have finished.");
  if (end < 20 || tail.getUint32(end - 20, true) !== END_64_LOCATOR) {
    return bytesOf(zip, tail.getUint32(end + 16, true), tail.getUint32(end + 12, true));
  }
  const end64 = await bytesOf(zip, getUint64(tail, end - 12), 56);
  return bytesOf(zip, getUint64(end64, 48), getUint64(end64, 40));
}

/** The numbers in the Zip64 field, which is one of a header's extra fields. @param {DataView} extra */
function largeNumbers(extra) {
  for (let at = 0; at + 4 <= extra.byteLength; at += 4 + extra.getUint16(at + 2, true)) {
    if (extra.getUint16(at, true) !== EXTRA_64) continue;
    const length = Math.floor(extra.getUint16(at + 2, true) / 8);
    return Array.from({ length }, (_, index) => getUint64(extra, at + 4 + 8 * index));
  }
  return [];
}

/** @param {Blob} zip @param {{ method: number, packedSize: number, offset: number, crc: number }} entry */
async function contentOf(zip, { method, packedSize, offset, crc }) {
  if (method !== STORED && method !== DEFLATED)
    throw new Error("It is encrypted, or packed in a way that browsers cannot read.");
  const header = await bytesOf(zip, offset, 30);
  const start = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
  const packed = zip.slice(start, start + packedSize);
  const content = method === STORED ? packed : await inflated(packed).catch(() => null);
  if (!content || (await crc32(content)) !== crc) throw new Error("It is damaged or encrypted.");
  return content;
}

/** @param {Blob} packed */
async function inflated(packed) {
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate-raw"))).blob();
}

/** @param {Blob} content */
async function crc32(content) {
  const reader = content.stream().getReader();
  let crc = -1;
  for (;;) {
    const { value: bytes } = await reader.read();
    if (!bytes) return ~crc >>> 0;
    for (let index = 0; index < bytes.length; index++) crc = CRC_TABLE[(crc ^ bytes[index]) & 0xff] ^ (crc >>> 8);
  }
}

/** @param {Blob} file @param {number} start @param {number} length */
async function bytesOf(file, start, length) {
  return new DataView(await file.slice(start, start + length).arrayBuffer());
}

/** @param {DataView} bytes @param {number} at */
function getUint64(bytes, at) {
  return Number(bytes.getBigUint64(at, true));
}

/** @param {Date} date */
function dosTime(date) {
  const time = (date.getHours() << 11) | (date.getMinutes() << 5) | (date.getSeconds() >> 1);
  return u16(time, ((date.getFullYear() - 1980) << 9) | ((date.getMonth() + 1) << 5) | date.getDate());
}
