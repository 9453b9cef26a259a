"""`python -m native.probe LIBRARY` prints what a library was built for, as JSON.

It is a program of its own because a library built for another CPU takes the process down with it.
"""

import ctypes
import json
import re
import sys

from native.llama.library import llama, mtmd
from native.onnx import onnxruntime
from native.whisper.library import whisper
from native.whisper.model import has_gpu


def probe(library: str) -> dict[str, list[str]]:
    """The instruction sets that it uses, and the devices that it finds."""
    if library == "ONNX Runtime":
        return {"features": [], "devices": onnxruntime().get_available_providers()}
    if library == "llama.cpp":
        mtmd()
        text, gpu = llama().llama_print_system_info(), llama().llama_supports_gpu_offload()
    else:
        text, gpu = ctypes.string_at(whisper().whisper_print_system_info()), has_gpu()
    return {"features": re.findall(r"(\w+) = 1", text.decode()), "devices": ["CPU", "GPU"] if gpu else ["CPU"]}


if __name__ == "__main__":
    print(json.dumps(probe(sys.argv[1])))
