"""faster-whisper, llama-server and Piper in series, timed to the sound of the answer's first sentence.

Arguments: a CTranslate2 model folder, llama-server's URL, a Piper voice's ONNX file, and threads.
"""

import json
import re
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import onnxruntime
from faster_whisper import WhisperModel
from piper import PiperConfig, PiperVoice

whisper_folder, url, graph, threads = sys.argv[1:]
whisper = WhisperModel(whisper_folder, compute_type="int8", cpu_threads=int(threads))
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(threads)
config = PiperConfig.from_dict(json.loads(Path(f"{graph}.json").read_bytes()))
voice = PiperVoice(onnxruntime.InferenceSession(graph, options), config)


def first_sentence(instructions: str, question: str) -> str:
    """It then hangs up, so Piper has the cores to itself."""
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
    body = json.dumps({"messages": messages, "temperature": 0, "stream": True}).encode()
    text = ""
    with urlopen(Request(f"{url}/v1/chat/completions", body, {"Content-Type": "application/json"})) as response:
        for line in response:
            if line.startswith(b"data: {"):
                text += "".join(choice["delta"].get("content") or "" for choice in json.loads(line[6:])["choices"])
            if sentence := re.match(r".*?\w\w[.!?:]\s", text, re.DOTALL):
                return sentence[0]
    return text


for line in sys.stdin:
    turn = json.loads(line)
    began = time.perf_counter()
    segments, _ = whisper.transcribe(turn["audio"], language="en", beam_size=1, without_timestamps=True)
    question = "".join(segment.text for segment in segments).strip()
    heard = time.perf_counter()
    sentence = first_sentence(turn["instructions"], question)
    written = time.perf_counter()
    next(iter(voice.synthesize(sentence)))
    stages = {"hearing": heard - began, "writing": written - heard, "speaking": time.perf_counter() - written}
    print(json.dumps(stages), flush=True)
