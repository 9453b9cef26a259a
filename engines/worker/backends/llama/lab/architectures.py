"""The architectures that can be tapped, and the names of their tensors in llama.cpp's graph and in the file."""

from dataclasses import dataclass

from engines.types.adaptation import Component


@dataclass(frozen=True)
class TapPoints:
    input: str = "embd"  # what enters the first block
    input_is_computed: bool = False  # False: injected rows enter it as they are, and no node of the graph holds them
    final_norm: str = "output_norm"
    mlp_output: str = "ffn_out"
    centred: bool = False  # the final norm is a LayerNorm, not an RMSNorm

    def state(self, layer: int) -> str:
        return f"l_out-{layer - 1}" if layer else self.input

    def attention(self, block: int) -> str:
        return f"kq_soft_max-{block}"

    def heads(self, block: int) -> str:
        """Their outputs side by side, before the projection that mixes them."""
        return f"kqv_out-{block}"

    def mlp(self, block: int) -> str:
        return f"{self.mlp_output}-{block}"

    def output(self, component: Component) -> str:
        return self.mlp(component.block) if component.head is None else self.heads(component.block)


TAP_POINTS = {
    "llama": TapPoints(),
    "granite": TapPoints(input_is_computed=True),
    "qwen2": TapPoints(),
    "qwen3": TapPoints(),
    "phi3": TapPoints(),
    "smollm3": TapPoints(),
    "gemma2": TapPoints(input="inp_scaled", input_is_computed=True),
    "gemma3": TapPoints(input="inp_scaled", input_is_computed=True),
    "lfm2": TapPoints(input="model.embed_tokens", final_norm="token_embd_norm", mlp_output="model.layers.{}.ffn_out"),
    "gpt2": TapPoints(input="inpL", input_is_computed=True, centred=True),
}
