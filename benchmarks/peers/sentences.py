"""sentence-transformers' vectors. Each line names a model, its texts and perhaps a prompt."""

import json
import sys

from sentence_transformers import SentenceTransformer

for line in sys.stdin:
    request = json.loads(line)
    model = SentenceTransformer(request["model"], device="cpu")
    vectors = model.encode(request["texts"], prompt=request.get("prompt"), normalize_embeddings=True)
    print(json.dumps(vectors.tolist()), flush=True)
