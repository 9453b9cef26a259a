"""faster-whisper, int8 and greedy. Arguments: a CTranslate2 model folder, threads."""

import json
import sys

from faster_whisper import BatchedInferencePipeline, WhisperModel

model = WhisperModel(sys.argv[1], compute_type="int8", cpu_threads=int(sys.argv[2]))
for line in sys.stdin:
    request = json.loads(line)
    engine = BatchedInferencePipeline(model) if request.pop("batched", False) else model
    segments, _ = engine.transcribe(**request, beam_size=1)
    print(json.dumps("".join(segment.text for segment in segments)), flush=True)
