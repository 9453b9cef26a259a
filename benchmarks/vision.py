"""Time to the first token about a picture, against llama-server on the same weights."""

import base64
import io
import itertools
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import gguf
import numpy as np
from PIL import Image, ImageOps

from benchmarks.client import ask
from benchmarks.harness import PEER_PYTHON, PEERS, Figures, Options, compare, quartet, service
from benchmarks.materials import files_of, manifest
from engines.types.catalogue import DEFAULT_VISION

SUBJECT = "What is in this picture?"
TOTAL = "What is the total amount on this receipt?"
# file, question, and the answers that count as right
Case = tuple[str, str, tuple[str, ...]]
PHOTOS: list[Case] = [
    ("chelsea.png", SUBJECT, ("cat",)),
    ("coffee.png", SUBJECT, ("coffee", "espresso")),
    ("rocket.jpg", SUBJECT, ("rocket", "launch")),
]
DOCUMENTS: list[Case] = [
    ("page.png", "What is the title of this page?", ("region-based segmentation",)),
    ("receipt_lidl_02032020_02_00716.jpg", TOTAL, ("7.16", "7,16")),
    ("receipt_aldi_18042020_11_00883.jpg", TOTAL, ("8.83", "8,83")),
    ("receipt_toom_06042020_01_04999.jpg", TOTAL, ("49.99", "49,99")),
]
_serial = itertools.count(1)


def noisy(path: str, edge: int | None = None) -> bytes:
    """A PNG file with faint noise that differs each time, so that no server finds any tile in its cache."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    image = ImageOps.contain(image, (edge, edge)) if edge else image
    noise = np.random.default_rng(next(_serial)).integers(0, 2, (image.height, image.width, 3), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(image) ^ noise).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def picture(path: str, detail: str, edge: int | None) -> dict[str, object]:
    url = "data:image/png;base64," + base64.b64encode(noisy(path, edge)).decode()
    return {"type": "image_url", "image_url": {"url": url, "detail": detail}}


def with_size(projector: Path, size: int, folder: str) -> Path:
    """A copy that has mtmd enlarge pictures to `size`. The published projector says 2048."""
    copy = Path(shutil.copy(projector, Path(folder) / f"mmproj-{size}.gguf"))
    gguf.GGUFReader(copy, "r+").fields["clip.vision.preproc_image_size"].parts[-1][0] = size
    return copy


def run(options: Options) -> None:
    paths = {row["file"]: row["path"] for row in manifest(options, "images")}
    files = files_of(DEFAULT_VISION, "vision")
    assert files.projector

    def measure(url: str, cases: Sequence[Case], detail: str = "auto", edge: int | None = None) -> Figures:
        times = []
        follow_ups = []
        right = 0
        for file, question, answers in cases:
            turns = [
                {"role": "user", "content": [picture(paths[file], detail, edge), {"type": "text", "text": question}]}
            ]
            answer = ask(url, turns, 32, "vision")
            more = [{"role": "assistant", "content": answer.text}, {"role": "user", "content": "What colour is it?"}]
            follow_ups.append(ask(url, [*turns, *more], 2, "vision").first_token)
            times.append(answer.first_token)
            right += any(each in answer.text.lower() for each in answers)
        mean = statistics.mean
        return {"first token, s": mean(times), f"right of {len(cases)}": right, "follow-up, s": mean(follow_ups)}

    with tempfile.TemporaryDirectory() as folder:
        llama = [PEER_PYTHON, PEERS / "llama_server.py", files.weights[0], "--threads", options.threads, "--projector"]
        with (
            service(quartet(options.threads, vision=DEFAULT_VISION)) as ours,
            service([*llama, with_size(files.projector, 2048, folder)]) as usual,
            service([*llama, with_size(files.projector, 1024, folder)]) as medium,
            service([*llama, files.projector]) as small,
        ):
            servers = {"Quartet": ours, "llama-server": usual, "llama-server at 512 pixels": small}
            photos = {name: partial(measure, server.url, PHOTOS) for name, server in servers.items()}
            compare("Photographs", photos, 1, "llama-server")
            pair = {"Quartet": ours, "llama-server": medium}
            equal = {name: partial(measure, server.url, PHOTOS[:1], "high", 1024) for name, server in pair.items()}
            compare("Equal detail: five tiles each", equal, options.rounds, "llama-server")
            documents = {f"Quartet, {d}": partial(measure, ours.url, DOCUMENTS, d) for d in ("low", "auto", "high")}
            documents["llama-server"] = partial(measure, usual.url, DOCUMENTS)
            compare("A page and three receipts", documents, 1, "llama-server")
