"""Three receipts' totals and dates, each alone and beside a long PDF and a lease."""

from contextlib import closing
from functools import partial

from benchmarks.documents import TIMED_MANUAL, manual
from benchmarks.harness import Figures, Options, compare
from benchmarks.materials import manifest
from engines import Document, Message, Page, Quartet, Sampling, Settings
from engines.documents.figures import unsupported
from engines.types.catalogue import DEFAULT_CHAT

TRUTH = {
    "receipt_lidl_02032020_02_00716.jpg": {"total": "7,16", "date": "02.03.2020"},
    "receipt_aldi_18042020_11_00883.jpg": {"total": "8,83", "date": "18.04.2020"},
    "receipt_toom_06042020_01_04999.jpg": {"total": "49.99", "date": "06.04.2020"},
}
LEASE = (
    "The lease begins on 1 May 2031. The rent is 1,250 euros a month. "
    "The total deposit is 3,750 euros, due within 14 days of the date of receipt of the keys."
)


def run(options: Options) -> None:
    paths = {row["file"]: row["path"] for row in manifest(options, "images")}
    with closing(Quartet(Settings(chat=(DEFAULT_CHAT,), vision=None, speech=None, threads=options.threads))) as quartet:
        # Their own names hold the answers.
        receipts = {file: quartet.documents.load(paths[file], name="IMG_0001.jpg") for file in TRUTH}
        pdf = quartet.documents.load(manual(TIMED_MANUAL), name="manual.pdf")
        others = (pdf, Document("lease.docx", (Page("", LEASE),)))
        contenders = {
            "Alone": partial(scores, quartet, receipts, ()),
            "Beside other files": partial(scores, quartet, receipts, others),
        }
        compare("Three totals and three dates", contenders, 1, "Alone")


def scores(quartet: Quartet, receipts: dict[str, Document], others: tuple[Document, ...]) -> Figures:
    counts: Figures = {"right": 0, "wrong and marked": 0, "wrong and unmarked": 0}
    for file, facts in TRUTH.items():
        for field, truth in facts.items():
            message = Message("user", (receipts[file], *others, f"What is the {field} on this receipt?"))
            reply = quartet.chat.reply([message], Sampling(max_tokens=48))
            print(f"{truth}: {reply.text!r}")
            is_marked = reply.sources and reply.sources.unsupported
            is_right = not unsupported(truth, reply.text)  # it is in the reply, in whatever notation
            counts["right" if is_right else "wrong and marked" if is_marked else "wrong and unmarked"] += 1
    return counts
