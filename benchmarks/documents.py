"""Questions on long documents and on pictures of text: what is found, what is answered, and how soon."""

import csv
import gzip
import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks.harness import Figures, Options, compare
from benchmarks.materials import manifest
from benchmarks.receipts import DOCUMENTS
from benchmarks.vision import noisy
from engines import Delta, Document, Message, Quartet, Sampling, Settings, Stream
from engines.types.catalogue import DEFAULT_CHAT
from engines.types.events import TextEvent

# Each manual's Debian package, and its file there.
MANUALS = {
    "developers-reference": ("developers-reference", "usr/share/developers-reference/developers-reference.pdf"),
    "R-intro": ("r-doc-pdf", "usr/share/R/doc/manual/R-intro.pdf"),
    "fhs-3.0": ("debian-policy", "usr/share/doc/debian-policy/fhs/fhs-3.0.pdf.gz"),
    "debian-faq.en": ("debian-faq", "usr/share/doc/debian/FAQ/debian-faq.en.pdf.gz"),
    "R-FAQ": ("r-doc-pdf", "usr/share/R/doc/manual/R-FAQ.pdf"),
}
TIMED_MANUAL = "developers-reference"  # 114 pages
LENGTHS = (1, 3, 10, 30, 300)  # pages
FULL_PAGE = 1000  # characters
ANY_LENGTH = "Who may upload a package?"
# What the text of each picture must hold: its heading, and a receipt's date and total.
PRINTED = {
    "page.png": ("region-based segmentation",),
    "receipt_lidl_02032020_02_00716.jpg": ("lidl", "02.03.20", "7,16"),
    "receipt_aldi_18042020_11_00883.jpg": ("aldi", "18.04.20", "8,83"),
    "receipt_toom_06042020_01_04999.jpg": ("toom", "06.04.20", "49.99"),
}
_serial = itertools.count()


@dataclass(frozen=True)
class Question:
    document: str
    text: str
    evidence: str  # words that only the right passage holds


def run(options: Options) -> None:
    settings = Settings(chat=(DEFAULT_CHAT,), speech=None, threads=options.threads)
    with Quartet(settings) as quartet:
        quartet.chat.reply("Hello", Sampling(max_tokens=1))
        quartet.vision.model().wait()
        compare("A 114-page PDF", {"Quartet": partial(long_pdf, quartet)}, options.rounds, "Quartet")
        compare("The first token, by length", {"Quartet": partial(by_length, quartet)}, options.rounds, "Quartet")
        paths = {row["file"]: row["path"] for row in manifest(options, "images")}
        contenders = {
            "OCR and the chat model": partial(pictures, quartet, paths, by_ocr),
            "The vision model": partial(pictures, quartet, paths, by_vision),
        }
        compare("A page and three receipts", contenders, options.rounds, "The vision model")
        texts = {file: quartet.documents.load(paths[file]).text.lower() for file in PRINTED}
        missing = [(file, fact) for file, facts in PRINTED.items() for fact in facts if fact not in texts[file]]
        print(f"\nHeadings, dates and totals that are missing from the text: {missing or 'none'}")


def by_length(quartet: Quartet) -> Figures:
    """Seconds to the first token, from the text of the first so many pages, which nothing has indexed yet."""
    pages = [
        page for name in MANUALS for page in quartet.documents.load(manual(name)).pages if len(page.text) > FULL_PAGE
    ]
    waits: Figures = {}
    for length in LENGTHS:
        document = Document(f"manual-{next(_serial)}.pdf", tuple(pages[:length]))
        began = time.perf_counter()
        first, _ = _timed(quartet.chat.stream([Message("user", (document, ANY_LENGTH))], Sampling(max_tokens=4)))
        waits[f"{len(document.pages)} pages, s"] = first - began
    return waits


def long_pdf(quartet: Quartet) -> Figures:
    """The first question pays for starting the reader and both encoders, and finds nothing in any cache."""
    quartet.pool.reader.unload()
    for encoder in quartet.pool.of("embedding", "reranker"):
        encoder.unload()
    serial = next(_serial)
    data = manual(TIMED_MANUAL) + b"\n" * serial
    began = time.perf_counter()
    parts: tuple[Document, ...] = (quartet.documents.load(data, name=f"manual-{serial}.pdf"),)
    messages = []
    waits = []
    for question in [question for question in questions("test") if question.document == TIMED_MANUAL][:4]:
        messages.append(Message("user", (*parts, question.text)))
        first, text = _timed(quartet.chat.stream(messages, Sampling(max_tokens=48)))
        waits.append(first - began)
        messages.append(Message("assistant", text))
        parts = ()
        began = time.perf_counter()
    return {"first question, s": waits[0], "later, mean, s": statistics.mean(waits[1:]), "slowest, s": max(waits[1:])}


def by_ocr(quartet: Quartet, image: bytes, question: str) -> Stream[TextEvent]:
    # A new name each time, so that the chat model finds none of the text in its prefix cache.
    document = quartet.documents.load(image, name=f"scan-{next(_serial)}.png")
    return quartet.chat.stream([Message("user", (document, question))], Sampling(max_tokens=48))


def by_vision(quartet: Quartet, image: bytes, question: str) -> Stream[TextEvent]:
    return quartet.vision.stream([Message("user", (quartet.vision.load(image), question))], Sampling(max_tokens=48))


def pictures(
    quartet: Quartet, paths: dict[str, str], ask: Callable[[Quartet, bytes, str], Stream[TextEvent]]
) -> Figures:
    waits = []
    right = 0
    for file, question, answers in DOCUMENTS:
        image = noisy(paths[file])
        began = time.perf_counter()
        first, text = _timed(ask(quartet, image, question))
        waits.append(first - began)
        right += any(answer in text.lower() for answer in answers)
    return {"first token, s": statistics.mean(waits), f"right of {len(DOCUMENTS)}": right}


def _timed(stream: Stream[TextEvent]) -> tuple[float, str]:
    """The clock at the first text, and the whole text."""
    pieces = [(time.perf_counter(), event.text) for event in stream if isinstance(event, Delta) and event.text]
    return pieces[0][0], "".join(text for _, text in pieces)


def questions(which: str) -> list[Question]:
    """`test` is reported. The ranking's constants were chosen on `tuning`. Both are model-labelled."""
    with Path(__file__).with_name("document_questions.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Question(row["document"], row["question"], row["evidence"]) for row in rows if row["set"] == which]


@cache
def manual(name: str) -> bytes:
    """A PDF from Debian's archive. Its package is unpacked in the cache, and not installed."""
    package, file = MANUALS[name]
    root = Settings().cache_dir / "benchmarks" / "manuals"
    path = root / file
    if not path.exists():
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "download", package], cwd=folder, check=True, capture_output=True)
            subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), root], check=True)
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
