"""The vision model on pictures of text, at each level of detail, against llama-server's default."""

from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.harness import Options, compare, quartet, services
from benchmarks.materials import manifest
from benchmarks.vision import PUBLISHED_SIZE, Case, llama_server_at, measure
from engines.types.catalogue import DEFAULT_VISION

TOTAL = "What is the total amount on this receipt?"
DOCUMENTS: list[Case] = [
    ("page.png", "What is the title of this page?", ("region-based segmentation",)),
    ("receipt_lidl_02032020_02_00716.jpg", TOTAL, ("7.16", "7,16")),
    ("receipt_aldi_18042020_11_00883.jpg", TOTAL, ("8.83", "8,83")),
    ("receipt_toom_06042020_01_04999.jpg", TOTAL, ("49.99", "49,99")),
]


def run(options: Options) -> None:
    paths = {row["file"]: row["path"] for row in manifest(options, "images")}
    cases = [(paths[file], question, answers) for file, question, answers in DOCUMENTS]
    with TemporaryDirectory() as folder:
        commands = {
            "Quartet": quartet(options.threads, vision=DEFAULT_VISION),
            "llama-server": llama_server_at(PUBLISHED_SIZE, options.threads, folder),
        }
        with services(commands) as servers:
            ours = partial(measure, servers["Quartet"].url, cases)
            contenders = {f"Quartet, {detail}": partial(ours, detail) for detail in ("low", "auto", "high")}
            contenders["llama-server"] = partial(measure, servers["llama-server"].url, cases)
            compare("A page and three receipts", contenders, 1, "llama-server")
