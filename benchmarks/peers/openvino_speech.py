"""Whisper in OpenVINO GenAI, greedy. Arguments: an export's folder, threads. It is sent 16-bit WAV files at 16 kHz."""

import json
import sys
import wave

import numpy as np
from openvino_genai import WhisperPipeline

pipeline = WhisperPipeline(sys.argv[1], "CPU", INFERENCE_NUM_THREADS=int(sys.argv[2]))
for line in sys.stdin:
    request = json.loads(line)
    with wave.open(request["audio"]) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    result = pipeline.generate(samples.tolist(), language=f"<|{request['language']}|>")
    print(json.dumps(result.texts[0]), flush=True)
