"""Teach SmolLM2-135M to write dates in ISO form, with a LoRA adapter. Usage: python train.py FOLDER

It needs torch, transformers and peft, which Quartet does not. It writes FOLDER/adapter, and FOLDER/prompts.jsonl
with dates that training did not see.
"""

import json
import random
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, BatchEncoding, PreTrainedTokenizerBase

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = 40
BATCH = 4
HELD_OUT = 30
NO_LOSS = -100  # the label that transformers passes over
QUESTIONS = (
    "The lease ends on {0.day} {0:%B %Y}. Give the date in ISO form.",
    "Write {0:%B} {0.day}, {0:%Y} as an ISO date.",
    "ISO date for {0:%A}, {0.day} {0:%b %Y}?",
)


def make_examples(count: int) -> list[dict[str, str]]:
    days = random.sample(range(date(1980, 1, 1).toordinal(), date(2040, 1, 1).toordinal()), count)
    dates = map(date.fromordinal, days)
    return [{"prompt": random.choice(QUESTIONS).format(day), "expect": day.isoformat()} for day in dates]


def encode(examples: Sequence[dict[str, str]], tokenizer: PreTrainedTokenizerBase) -> BatchEncoding:
    """A batch in which only the answers are learnt."""
    questions = [[{"role": "user", "content": example["prompt"]}] for example in examples]
    prompts = tokenizer.apply_chat_template(questions, add_generation_prompt=True, tokenize=False)
    answers = [example["expect"] + tokenizer.eos_token for example in examples]
    batch = tokenizer(prompts, answers, padding=True, return_token_type_ids=True, return_tensors="pt")
    batch["labels"] = batch.input_ids.masked_fill(batch.pop("token_type_ids") == 0, NO_LOSS)
    return batch


def train(folder: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    examples = make_examples(HELD_OUT + STEPS * BATCH)
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    base = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM"))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for start in range(HELD_OUT, len(examples), BATCH):
        loss = model(**encode(examples[start : start + BATCH], tokenizer)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"loss {loss.item():.3f}", flush=True)
    model.save_pretrained(folder / "adapter")
    (folder / "prompts.jsonl").write_text("".join(json.dumps(example) + "\n" for example in examples[:HELD_OUT]))


if __name__ == "__main__":
    train(Path(sys.argv[1]))
