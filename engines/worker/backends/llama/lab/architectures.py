"""The architectures that can be tapped, and the names of their tensors in llama.cpp's graph and in the file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TapPoints:
    input: str = "embd"  # what enters the first block
    input_is_computed: bool = False  # False: injected rows enter it as they are, and no node of the graph holds them
    final_norm: str = "output_norm"
    centred: bool = False  # the final norm is a LayerNorm, not an RMSNorm

    def state(self, layer: int) -> str:
        return f"l_out-{layer - 1}" if layer else self.input

    def attention(self, layer: int) -> str:
        return f"kq_soft_max-{layer - 1}"


TAP_POINTS = {
    "llama": TapPoints(),
    "granite": TapPoints(input_is_computed=True),
    "qwen2": TapPoints(),
    "qwen3": TapPoints(),
    "phi3": TapPoints(),
    "smollm3": TapPoints(),
    "gemma2": TapPoints(input="inp_scaled", input_is_computed=True),
    "gemma3": TapPoints(input="inp_scaled", input_is_computed=True),
    "lfm2": TapPoints(input="model.embed_tokens", final_norm="token_embd_norm"),
    "gpt2": TapPoints(input="inpL", input_is_computed=True, centred=True),
}
