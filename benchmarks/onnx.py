"""The ONNX back end against onnxruntime-genai, on one int4 export."""

from difflib import SequenceMatcher

from benchmarks.client import STORY, SYSTEM, ask
from benchmarks.harness import PEER_PYTHON, Figures, Options, compare, peer, quartet, service
from benchmarks.materials import exported
from engines.types.catalogue import LAB_MODEL

TOKENS = 128
PROMPT = (
    f"<|im_start|>system\n{SYSTEM['content']}<|im_end|>\n<|im_start|>user\n{STORY}<|im_end|>\n<|im_start|>assistant\n"
)


def run(options: Options) -> None:
    builder = [PEER_PYTHON, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    folder = exported(LAB_MODEL, "onnx", lambda source, target: [*builder, "-i", source, "-o", target])
    with (
        service(quartet(options.threads, chat=str(folder))) as ours,
        peer("genai.py", folder, options.threads) as genai,
    ):
        reference = genai({"prompt": PROMPT, "tokens": TOKENS})["text"]

        def figures(rate: float, text: str) -> Figures:
            return {"tokens/s": rate, "% alike": 100 * SequenceMatcher(None, text, reference, False).ratio()}

        def quartets() -> Figures:
            answer = ask(ours.url, STORY, TOKENS)
            return figures(answer.rate, answer.text)

        contenders = {
            "Quartet": quartets,
            "onnxruntime-genai": lambda: figures(**genai({"prompt": PROMPT, "tokens": TOKENS})),
        }
        compare("ONNX, one user, greedy", contenders, options.rounds, "onnxruntime-genai")
