"""The embedding model on 256 short texts, against ONNX Runtime on the same model's export."""

import itertools
import time
from contextlib import closing
from functools import partial

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.harness import Figures, Options, compare
from engines import Quartet, Settings
from engines.types.events import Embedding
from engines.types.messages import Floats

EXPORT = "Xenova/all-MiniLM-L6-v2"
PEER_BATCH = 32  # sentence-transformers' own, with texts sorted by length as it does

WHO = ("The committee", "A neighbour", "Our new supplier in Lisbon", "The night nurse")
DID = ("asked about", "complained loudly about", "has finally paid for", "will not discuss")
WHAT = ("the roof", "last winter's heating bill", "two broken windows in the library", "the timetable")
WHEN = (".", " on Tuesday.", " before the meeting began.", ", although nobody had raised it for several years.")
TEXTS = [f"{who} {did} {what}{when}" for who, did, what, when in itertools.product(WHO, DID, WHAT, WHEN)]


class Peer:
    """ONNX Runtime in this process, with tokenizing and mean pooling."""

    def __init__(self, file: str, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(hf_hub_download(EXPORT, file), options)
        definition = Tokenizer.from_file(hf_hub_download(EXPORT, "tokenizer.json"))
        definition.padding = definition.truncation = None
        self._tokenizer = definition.compile()

    def embed(self) -> Floats:
        texts = [self._tokenizer.encode(text).ids for text in TEXTS]
        order = np.argsort([len(text) for text in texts])
        vectors = np.empty((len(texts), 384), np.float32)
        for batch in np.split(order, range(PEER_BATCH, len(order), PEER_BATCH)):
            longest = len(texts[batch[-1]])
            ids = np.array([np.pad(texts[number], (0, longest - len(texts[number]))) for number in batch], np.int64)
            mask = (ids > 0).astype(np.int64)
            [states] = self._session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
            vectors[batch] = (states * mask[..., None].astype(np.float32)).sum(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def run(options: Options) -> None:
    full, quantised = (Peer(f"onnx/{file}.onnx", options.threads) for file in ("model", "model_quantized"))
    reference = full.embed()

    def timed(embed) -> Figures:
        embed()
        began = time.perf_counter()
        vectors = embed()
        speed = len(TEXTS) / (time.perf_counter() - began)
        time.sleep(0.5)  # the peer's threads spin on for a while
        return {"texts/s": speed, "1000 x (1 - worst cosine)": 1000 * (1 - float((vectors * reference).sum(1).min()))}

    with closing(Quartet(Settings(threads=options.threads))) as quartet:

        def ours() -> Floats:
            events = quartet.chat.embed(TEXTS, model="embedding")
            return np.array([event.vector for event in events if isinstance(event, Embedding)])

        contenders = {"ONNX Runtime": full.embed, "ONNX Runtime, int8": quantised.embed, "Quartet": ours}
        timings = {name: partial(timed, embed) for name, embed in contenders.items()}
        compare("256 short texts", timings, max(3, options.rounds), "ONNX Runtime")
