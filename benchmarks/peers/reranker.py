"""sentence-transformers' cross-encoder. Each line names a model, and a query and texts, or a folder to export to."""

import json
import sys

import torch
from sentence_transformers import CrossEncoder

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]

for line in sys.stdin:
    request = json.loads(line)
    encoder = CrossEncoder(request["model"], device="cpu")
    if folder := request.get("export"):
        example = encoder.tokenizer(["a", "a b"], ["c", "d"], padding=True, return_tensors="pt")
        axes = {name: {0: "pairs", 1: "tokens"} for name in INPUTS} | {"logits": {0: "pairs"}}
        arguments = {"input_names": INPUTS, "output_names": ["logits"], "dynamic_axes": axes, "dynamo": False}
        encoder.model.set_attn_implementation("eager")  # the form that ONNX Runtime's optimiser knows
        torch.onnx.export(
            encoder.model.eval(), tuple(example[name] for name in INPUTS), f"{folder}/model.onnx", **arguments
        )
        print("null", flush=True)
    else:
        scores = encoder.predict([(request["query"], text) for text in request["texts"]])
        print(json.dumps(scores.tolist()), flush=True)
