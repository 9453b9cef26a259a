"""Plain whisper.cpp, greedy, with full windows. Arguments: a ggml file, threads."""

import json
import sys
import wave

import numpy as np
from pywhispercpp.model import Model

model = Model(sys.argv[1], n_threads=int(sys.argv[2]), print_progress=False, redirect_whispercpp_logs_to=None)
for line in sys.stdin:
    request = json.loads(line)
    with wave.open(request["audio"]) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768
    segments = model.transcribe(samples, language=request["language"] or "auto")
    print(json.dumps(" ".join(segment.text for segment in segments)), flush=True)
