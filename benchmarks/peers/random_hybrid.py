"""Saves Granite with random weights and mostly Mamba layers. Arguments: a dense Granite 4's folder, and the new one."""

import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

LAYER_TYPES = ["full_attention" if layer % 7 == 6 else "linear_attention" for layer in range(28)]

config = AutoConfig.from_pretrained(sys.argv[1], layer_types=LAYER_TYPES, mamba_n_heads=32, mamba_d_head=64)
config.mamba_d_state = 128
torch.manual_seed(0)
AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(sys.argv[2])
AutoTokenizer.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[2])
