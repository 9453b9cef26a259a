"""Write a random two-layer Llama, and what transformers makes of a few prompts. Runs beside Sophgo's compiler."""

import itertools
import json
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

# The last is longer than the compiled prefill net, so its tail goes through the decoding net.
PROMPTS = ("Hi", "The quick brown fox", "Pack my box with five dozen liquor jugs.")
NEW_TOKENS = 16
LEAST_MARGIN = 0.03  # between the two best logits; rounding to 16 bits could turn a closer call

folder = Path(sys.argv[1])
alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
bytewise = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
bytewise.decoder = decoders.ByteLevel()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="</s>")
tokenizer.save_pretrained(folder)

config = LlamaConfig(
    vocab_size=320,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    initializer_range=0.1,  # large enough that attention is sharp, and a misplaced row of the cache shows
    bos_token_id=None,
    eos_token_id=tokenizer.eos_token_id,
)


def continued(model, prompt):
    ids, logprobs, margins = tokenizer(prompt).input_ids, [], []
    for _ in range(NEW_TOKENS):
        values, tokens = model(torch.tensor([ids])).logits[0, -1, : len(tokenizer)].log_softmax(0).topk(2)
        ids.append(tokens[0].item())
        logprobs.append(values[0].item())
        margins.append((values[0] - values[1]).item())
    text = tokenizer.decode(ids[-NEW_TOKENS:])
    return {"prompt": prompt, "text": text, "logprobs": logprobs, "margin": min(margins)}


for seed in itertools.count():
    torch.manual_seed(seed)
    model = LlamaForCausalLM(config).eval()
    model.lm_head.weight.data[len(alphabet) :] = 0  # so that every answer is bytes, and runs its full length
    cases = [continued(model.half().float(), prompt) for prompt in PROMPTS]
    if all(case["margin"] > LEAST_MARGIN for case in cases):
        break
model.half().save_pretrained(folder)
(folder.parent / "reference.json").write_text(json.dumps(cases))
