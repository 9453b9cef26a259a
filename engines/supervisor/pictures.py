"""Visitors' pictures, decoded by the media pool and kept for each visitor, whose every turn sends them again."""

import hashlib
import threading
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from engines.media.images import MISSING, ImageSource, check_detail, decode_images
from engines.supervisor.compose import JobGroup
from engines.supervisor.media_pool import MediaPool
from engines.types.errors import BadInput
from engines.types.limits import MEGABYTE
from engines.types.messages import Detail, Picture

_lock = threading.Lock()
_kept: LRUCache[tuple[str, Hashable, Detail], Picture] = LRUCache(100 * MEGABYTE, lambda picture: picture.pixels.nbytes)


def load_pictures(media: MediaPool, jobs: JobGroup, images: Sequence[tuple[ImageSource, Detail]]) -> list[Picture]:
    """The pictures of one request, in order. It waits for them."""
    for _, detail in images:
        check_detail(detail)
    keys = [(jobs.visitor, _key(source), detail) for source, detail in images]
    with _lock:
        decoded = {key: _kept[key] for key in keys if key in _kept}
    new = {key: image for key, image in zip(keys, images, strict=True) if key not in decoded}
    if new:
        task = partial(decode_images, list(new.values()), media.limits)
        decoded |= zip(new, jobs.adopt(media.submit(task, jobs.visitor)).result(list), strict=True)
        with _lock:
            _kept.update(decoded)
    return [decoded[key] for key in keys]


def _key(source: ImageSource) -> Hashable:
    """A file is not read here, since an upload may have gigabytes."""
    if isinstance(source, bytes):
        return hashlib.sha256(source).digest()
    try:
        status = Path(source).stat()
    except OSError:
        raise BadInput(MISSING) from None
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
