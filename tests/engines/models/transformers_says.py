"""`transformers_says.py WHAT ARGUMENT FILE` replaces the array in FILE with what transformers makes of it.

It runs in the peers' environment, since transformers needs an older `tokenizers` than Quartet does.
"""

import sys

import numpy as np
import torch
import transformers

what, argument, path = sys.argv[1:]
given = torch.tensor(np.load(path))
with torch.no_grad():
    if what == "logprobs":
        model = transformers.AutoModelForCausalLM.from_pretrained(argument, dtype="float32")
        result = model(given[None]).logits[0, -1].log_softmax(0)
    elif what == "image rows":
        model = transformers.AutoModel.from_pretrained(argument, dtype="float32")
        result = model.connector(model.vision_model((given / 127.5 - 1).permute(2, 0, 1)[None]).last_hidden_state)[0]
    else:
        result = transformers.WhisperFeatureExtractor(int(argument))(
            given.numpy(), sampling_rate=16_000
        ).input_features[0]
np.save(path, result)
