"""How likely the model found a token, and its alternatives."""

from engines.types.events import Candidate, SampledToken
from engines.types.messages import Floats
from engines.worker.generation.decoder import Vocabulary
from engines.worker.logits import likeliest


def sampled_token(token: int, logprobs: Floats, alternatives: int, vocabulary: Vocabulary) -> SampledToken:
    def candidate(token: int) -> Candidate:
        return Candidate(token, vocabulary.piece(token, special=True), float(logprobs[token]))

    return SampledToken(candidate(token), tuple(map(candidate, likeliest(logprobs, alternatives))))
