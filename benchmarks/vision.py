"""Time to the first token about a picture, against llama-server on the same weights."""

import base64
import io
import itertools
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import mean

import gguf
import numpy as np
from PIL import Image, ImageOps

from benchmarks.client import ask
from benchmarks.harness import Figures, Options, compare, compare_memory, each_server, llama_server, quartet, services
from benchmarks.materials import EXAMPLES, files_of, manifest
from engines.types.catalogue import DEFAULT_VISION

PUBLISHED_SIZE = 2048  # pixels, to which the published projector has mtmd enlarge every picture
EQUAL_SIZE = 1024  # four tiles and an overview, for either server
TILE_SIZE = 512
SUBJECT = "What is in this picture?"
# file, question, and the answers that count as right
Case = tuple[str, str, tuple[str, ...]]
PHOTOS: list[Case] = [
    ("chelsea.png", SUBJECT, ("cat",)),
    ("coffee.png", SUBJECT, ("coffee", "espresso")),
    ("rocket.jpg", SUBJECT, ("rocket", "launch")),
]
EXAMPLE_COPIES = {"chelsea.png": "cat.jpg", "coffee.png": "coffee.jpg", "rocket.jpg": "rocket.jpg"}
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


def llama_server_at(size: int, threads: int, folder: str, *flags: object) -> list[object]:
    """Its command, with a copy of the projector that has mtmd enlarge pictures to `size`."""
    files = files_of(DEFAULT_VISION, "vision")
    assert files.projector
    projector = shutil.copy(files.projector, Path(folder) / f"mmproj-{size}.gguf")
    gguf.GGUFReader(projector, "r+").fields["clip.vision.preproc_image_size"].parts[-1][0] = size
    return llama_server(files.weights[0], threads, "--mmproj", projector, *flags)


def measure(url: str, cases: Sequence[Case], detail: str = "auto", edge: int | None = None) -> Figures:
    """The prompt's tokens show how much of each picture the model saw."""
    answers = []
    follow_ups = []
    right = 0
    for path, question, expected in cases:
        turns = [{"role": "user", "content": [picture(path, detail, edge), {"type": "text", "text": question}]}]
        answer = ask(url, turns, 32, "vision")
        turns += [{"role": "assistant", "content": answer.text}, {"role": "user", "content": "What colour is it?"}]
        follow_ups.append(ask(url, turns, 2, "vision").first_token)
        answers.append(answer)
        right += any(each in answer.text.lower() for each in expected)
    wait = mean(answer.first_token for answer in answers)
    return {
        "pictures/min": 60 / wait,
        "first token, s": wait,
        "prompt tokens": mean(answer.prompt_tokens for answer in answers),
        f"right of {len(cases)}": right,
        "follow-up, s": mean(follow_ups),
    }


def photographs(options: Options) -> list[Case]:
    if options.data:
        paths = {row["file"]: row["path"] for row in manifest(options, "images")}
    else:
        paths = {file: str(EXAMPLES / copy) for file, copy in EXAMPLE_COPIES.items()}
    return [(paths[file], question, expected) for file, question, expected in PHOTOS]


def run(options: Options) -> None:
    photos = photographs(options)
    ours = quartet(options.threads, vision=DEFAULT_VISION)
    with tempfile.TemporaryDirectory() as folder:

        def table(title: str, peers: dict[str, list[object]], work: Callable[[str], Figures]) -> None:
            with services({"Quartet": ours, **peers}) as servers:
                for server in servers.values():
                    ask(server.url, "Hello", 4, "vision")
                compare(title, each_server(servers, work), options.rounds, "llama-server", list(peers))
                compare_memory(servers, "llama-server")

        peer_at = partial(llama_server_at, threads=options.threads, folder=folder)
        usual = {"llama-server": peer_at(PUBLISHED_SIZE), f"llama-server at {TILE_SIZE} pixels": peer_at(TILE_SIZE)}
        table("Three photographs", usual, partial(measure, cases=photos))
        equal = {"llama-server": peer_at(EQUAL_SIZE)}
        table(
            "Equal detail: five tiles each", equal, partial(measure, cases=photos[:1], detail="high", edge=EQUAL_SIZE)
        )
