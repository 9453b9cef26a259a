import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { isZip, readZip, ZipWriter } from "../../assets/js/kit/zip.js";

const files = fc.uniqueArray(
  fc.tuple(fc.string({ unit: "grapheme", minLength: 1 }), fc.uint8Array({ maxLength: 300 })),
  {
    selector: ([name]) => name,
    maxLength: 5,
    minLength: 1,
  },
);

async function zipped(entries) {
  const writer = new ZipWriter();
  for (const [name, bytes] of entries) await writer.add(name, new Blob([bytes]));
  return writer.finish();
}

async function unzipped(zip) {
  const entries = [];
  for (const [name, read] of await readZip(zip))
    entries.push([name, new Uint8Array(await (await read()).arrayBuffer())]);
  return entries;
}

test("what is zipped comes back", async () => {
  const comesBack = async (entries) => {
    const zip = await zipped(entries);
    assert(await isZip(zip));
    assert.deepEqual(await unzipped(zip), entries);
  };
  await fc.assert(fc.asyncProperty(files, comesBack), { seed: 1 });
});

test("a changed byte never gives other content", async () => {
  const isNoticed = async (entries, place, flipped) => {
    const bytes = new Uint8Array(await (await zipped(entries)).arrayBuffer());
    bytes[place % bytes.length] ^= flipped;
    const contents = entries.map(([, content]) => String(content));
    for (const [, content] of await unzipped(new Blob([bytes])).catch(() => []))
      assert(contents.includes(String(content)));
  };
  await fc.assert(fc.asyncProperty(files, fc.nat(), fc.integer({ min: 1, max: 255 }), isNoticed), {
    seed: 1,
    numRuns: 300,
  });
});

test("a download that broke off is called so", async () => {
  const zip = await zipped([["a", Uint8Array.of(1, 2, 3)]]);
  await assert.rejects(readZip(zip.slice(0, zip.size - 1)), /cut short/);
});
