"""The page's IndexedDB as JSON: records by database. A Blob is `{"blob": base64, "type", "name"}`."""

import json

from tests.released import STORED

_OPEN = """
  const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const open = (name) => {
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore("records", { keyPath: "id" });
    return result(request);
  };
"""
_WRITE = """
  for (const [name, records] of Object.entries(databases)) {
    const transaction = (await open(name)).transaction("records", "readwrite");
    for (const record of records) {
      for (const [key, value] of Object.entries(record).filter(([, value]) => value?.blob)) {
        record[key] = new File([Uint8Array.from(atob(value.blob), (c) => c.charCodeAt(0))], value.name, value);
      }
      transaction.objectStore("records").put(record);
    }
    await new Promise((resolve) => (transaction.oncomplete = resolve));
  }
"""
_READ = """
  const databases = {};
  for (const { name } of await indexedDB.databases()) {
    databases[name] = await result((await open(name)).transaction("records").objectStore("records").getAll());
    for (const record of databases[name]) {
      for (const [key, file] of Object.entries(record).filter(([, value]) => value instanceof Blob)) {
        const blob = btoa(String.fromCharCode(...new Uint8Array(await file.arrayBuffer())));
        record[key] = { blob, type: file.type, name: file.name };
      }
    }
  }
  return JSON.stringify(databases);
"""


def released_records():
    """What commit 6c44362 stored for four conversations and two transcripts."""
    return json.loads((STORED / "indexeddb.json").read_text(encoding="utf-8"))


def open_with(page, url, databases):
    page.goto(f"{url}/health")
    page.evaluate(f"async (databases) => {{ {_OPEN} {_WRITE} }}", databases)
    page.goto(url)


def stored_records(page):
    return json.loads(page.evaluate(f"async () => {{ {_OPEN} {_READ} }}"))
