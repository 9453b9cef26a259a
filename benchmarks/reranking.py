"""The reranker on 64 passages, against ONNX Runtime on the same model's export in float32."""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from benchmarks.embeddings import TEXTS
from benchmarks.harness import Figures, Options, compare, peer
from engines import Quartet, Relevance, Settings
from engines.types.catalogue import DEFAULT_RERANKER
from engines.worker.backends.embedding.encoders import padded
from engines.worker.backends.embedding.loading import open_tokenizer

QUERY = "Who paid for the broken windows?"
PASSAGES = [" ".join(TEXTS[start::37][: 3 + start % 5]) for start in range(64)]  # of 30 to 110 tokens
PEER_BATCH = 8  # of passages sorted by length


def exported(folder: Path) -> Path:
    """The default reranker as an ONNX model, which torch writes into the folder."""
    with peer("reranker.py") as ask:
        ask({"model": DEFAULT_RERANKER, "export": str(folder)})
    for file in ("config.json", "tokenizer.json"):
        shutil.copy(hf_hub_download(DEFAULT_RERANKER, file), folder)
    return folder


class Peer:
    """ONNX Runtime in this process, with tokenizing."""

    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self._tokenizer = open_tokenizer(folder / "tokenizer.json")

    def scores(self) -> list[float]:
        pairs = [self._tokenizer.encode((QUERY, passage)) for passage in PASSAGES]
        order = np.argsort([len(pair) for pair in pairs])
        scores = np.empty(len(pairs))
        for batch in order.reshape(-1, PEER_BATCH):
            fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
            feeds = {name: padded([getattr(pairs[each], field) for each in batch]) for name, field in fields.items()}
            scores[batch] = self._session.run(None, feeds)[0][:, 0]
        return list(scores)


def run(options: Options) -> None:
    with TemporaryDirectory() as folder:
        theirs = Peer(exported(Path(folder)), options.threads).scores
    reference = np.array(theirs())

    def timed(score: Callable[[], list[float]]) -> Figures:
        score()
        began = time.perf_counter()
        scores = score()
        speed = len(PASSAGES) / (time.perf_counter() - began)
        time.sleep(0.5)  # the peer's threads spin on for a while
        return {"passages/s": speed, "largest difference": float(np.abs(reference - scores).max())}

    with closing(Quartet(Settings(threads=options.threads))) as quartet:

        def ours() -> list[float]:
            return [event.score for event in quartet.chat.rerank(QUERY, PASSAGES) if isinstance(event, Relevance)]

        contenders = {"ONNX Runtime": partial(timed, theirs), "Quartet": partial(timed, ours)}
        compare("64 passages", contenders, options.rounds, "ONNX Runtime")
