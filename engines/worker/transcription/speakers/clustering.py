"""Grouping the embeddings of voices into speakers, by average linkage on cosine similarity."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from engines.types.messages import Floats
from engines.types.transcription import MAX_SPEAKERS

Labels = NDArray[np.intp]

# Two groups are two speakers when they are less alike, on average, than this share of one voice's likeness to itself.
SAME_VOICE_SHARE = 0.6
MIN_SAME_VOICE = 0.3
NEARBY = 3  # excerpts on each side, among which one is likely to have the same speaker
RELIABLE_SECONDS = 1.0  # a shorter excerpt joins a speaker, but cannot found one
MAX_LINKED = 800  # linkage is cubic, so a long recording's speakers are found from an even sample
MIN_SPEAKER_SHARE = 0.005  # a group with less of the speech is a cough or a laugh, and not a speaker
CONTINUITY = 0.1  # the cost of a change of speaker, in similarity times seconds


def cluster(vectors: Floats, seconds: Floats, count: int | None) -> list[int]:
    """A speaker's number for each of [n, width] vectors in order of time. `count` is met if there are that many."""
    vectors = np.nan_to_num(vectors)
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    linked = np.flatnonzero(seconds >= RELIABLE_SECONDS)
    if len(linked) < (count or 1):
        linked = np.arange(len(vectors))
    linked = linked[:: -(-len(linked) // MAX_LINKED)]
    members = _speakers(vectors[linked], seconds[linked], count)  # [speakers, linked]
    centroids = (members * seconds[linked]) @ vectors[linked]
    centroids /= np.maximum(np.linalg.norm(centroids, axis=1, keepdims=True), 1e-9)
    return _smoothed(vectors @ centroids.T * np.minimum(seconds, 2 * RELIABLE_SECONDS)[:, None])


def _speakers(vectors: Floats, seconds: Floats, count: int | None) -> NDArray[np.bool_]:
    """[speakers, n]: which vectors found each."""
    levels = list(_linkage(vectors, seconds))
    if count is None:
        threshold = _same_voice(vectors)
        labels = next(labels for labels, similarity in levels if similarity < threshold)
        return _largest(labels, seconds, min(MAX_SPEAKERS, max(1, _speaker_count(labels, seconds))))
    # Stray excerpts join last, so the level with `count` groups may hold fewer speakers than that.
    enough = [labels for labels, _ in levels if _speaker_count(labels, seconds) >= count]
    return _largest(enough[-1] if enough else levels[-min(count, len(levels))][0], seconds, count)


def _same_voice(vectors: Floats) -> float:
    """The least similarity of one voice. Each model and each room has its own scale, so the recording gives it."""
    places = np.arange(len(vectors))
    apart = np.abs(places[:, None] - places)
    likest = np.where((apart > 0) & (apart <= NEARBY), vectors @ vectors.T, 0).max(axis=1)
    return max(MIN_SAME_VOICE, SAME_VOICE_SHARE * float(np.quantile(likest, 0.75)))


def _linkage(vectors: Floats, seconds: Floats) -> Iterator[tuple[Labels, float]]:
    """Each level from n groups to one, with the similarity of the two groups that join next."""
    labels = np.arange(len(vectors))
    weights = np.maximum(seconds, 0.01)
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    for _ in range(len(vectors) - 1):
        kept, joining = np.unravel_index(similarities.argmax(), similarities.shape)
        yield labels, float(similarities[kept, joining])
        merged = np.average(similarities[[kept, joining]], axis=0, weights=weights[[kept, joining]])
        similarities[kept, :] = merged
        similarities[:, kept] = merged
        similarities[joining, :] = -np.inf
        similarities[:, joining] = -np.inf
        weights[kept] += weights[joining]
        labels = np.where(labels == joining, kept, labels)
    yield labels, -np.inf


def _speaker_count(labels: Labels, seconds: Floats) -> int:
    least = max(RELIABLE_SECONDS, MIN_SPEAKER_SHARE * float(seconds.sum()))
    return int((np.bincount(labels, seconds) >= least).sum())


def _largest(labels: Labels, seconds: Floats, count: int) -> NDArray[np.bool_]:
    groups = np.unique(labels)
    chosen = groups[np.argsort(-np.bincount(labels, seconds)[groups], kind="stable")[:count]]
    return np.asarray(chosen[:, None] == labels)


def _smoothed(scores: Floats) -> list[int]:
    """The best path through [n, speakers], by Viterbi's rule, so that a doubtful excerpt goes with its neighbours."""
    changes = CONTINUITY * (1 - np.eye(scores.shape[1]))  # [from, to]
    totals = scores[0]
    origins = []
    for row in scores[1:]:
        paths = totals[:, None] - changes
        origins.append(paths.argmax(axis=0))
        totals = paths.max(axis=0) + row
    path = [int(totals.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
