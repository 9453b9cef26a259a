"""faster-whisper, int8 and greedy. Arguments: a CTranslate2 model folder, threads, and `plain` or `batched`."""

import json
import sys

from faster_whisper import BatchedInferencePipeline, WhisperModel

model = WhisperModel(sys.argv[1], compute_type="int8", cpu_threads=int(sys.argv[2]))
engine = BatchedInferencePipeline(model) if sys.argv[3] == "batched" else model
for line in sys.stdin:
    segments, _ = engine.transcribe(**json.loads(line), beam_size=1)
    print(json.dumps("".join(segment.text for segment in segments)), flush=True)
