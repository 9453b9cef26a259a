"""`transformers_says.py WHAT ARGUMENT FILE` replaces what FILE holds with what transformers makes of it.

It runs in the peers' environment, since transformers needs an older `tokenizers` than Quartet does.
"""

import json
import sys
from pathlib import Path

import numpy as np
import peft
import torch
import transformers

STEPS = 4
TOP = 5


def continuation(name, prompt, texts, dtype, adapter=None):
    """The tokens of `texts`, and the likeliest tokens at each greedy step after `prompt`, with their logprobs."""
    # Only the eager implementation caps Gemma 2's attention logits.
    model, loading = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, attn_implementation="eager", output_loading_info=True
    )
    assert not [key for key in loading["missing_keys"] if "vision" not in key and "projector" not in key], loading
    if adapter:
        model = peft.PeftModel.from_pretrained(model, adapter)
    tokens = []
    if texts:
        # AutoTokenizer would put its class's own splitter in the place of tokenizer.json's, which SmolLM2 learnt from.
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name)
        tokens = [tokenizer.encode(text, add_special_tokens=False) for text in texts]
    ids = list(prompt or tokens[0])
    steps = []
    for _ in range(STEPS):
        top = model(torch.tensor([ids])).logits[0, -1].float().log_softmax(0).topk(TOP)
        steps.append({int(token): round(float(logprob), 3) for logprob, token in zip(*top, strict=True)})
        ids.append(int(top.indices[0]))
    return {"tokens": tokens, "steps": steps}


def image_rows(name, pixels):
    model = transformers.AutoModel.from_pretrained(name, dtype="float32")
    scaled = (torch.tensor(pixels) / 127.5 - 1).permute(2, 0, 1)
    return model.connector(model.vision_model(scaled[None]).last_hidden_state)[0]


def spectrogram(bands, samples):
    return transformers.WhisperFeatureExtractor(int(bands))(samples, sampling_rate=16_000).input_features[0]


what, argument, path = sys.argv[1:]
with torch.no_grad():
    if what == "continuations":
        cases = json.loads(Path(path).read_text())
        Path(path).write_text(
            json.dumps({label: continuation(**case, dtype=argument) for label, case in cases.items()})
        )
    else:
        function = {"image rows": image_rows, "spectrogram": spectrogram}[what]
        np.save(path, function(argument, np.load(path)))
