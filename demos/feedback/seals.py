"""Seals: what the server knows of an answer, encrypted and signed, so that the browser can keep it until the vote."""

import base64
import hmac
import secrets
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock
from pydantic import BaseModel, Field

from demos.feedback.store import local_folder
from engines import BadInput, Settings

KEY_FILE = ".signing-key"
FOREIGN = "Only an answer that this server wrote can be voted on, in the conversation that it answered."


class SealedAnswer(BaseModel):
    model: str
    label: str
    withheld: dict[str, Any] = {}  # fields of its message that would tell which model wrote it


class Seal(BaseModel):
    """Of one answer, or of both sides. A seal for each side would tell the model by its length."""

    id: str = Field(default_factory=lambda: secrets.token_hex(12))
    answers: list[SealedAnswer]
    digest: str | None  # of the conversation and the answers; None if it has an attachment, and so is never kept
    system: str
    sampling: dict[str, bool | int | float | str]
    blind: bool = False
    is_whole: bool = True  # False if a side failed, which leaves nothing to vote on


class Sealer:
    """Servers with the same key open each other's seals."""

    def __init__(self, settings: Settings) -> None:
        self._secret = _shared_secret(settings).encode()
        self._fernet = Fernet(base64.urlsafe_b64encode(hmac.digest(self._secret, b"seal", "sha256")))

    def close(self, seal: Seal) -> str:
        return self._fernet.encrypt(seal.model_dump_json().encode()).decode()

    def open(self, token: str) -> Seal:
        try:
            return Seal.model_validate_json(self._fernet.decrypt(token))
        except (InvalidToken, ValueError):
            raise BadInput(FOREIGN) from None

    def pseudonym(self, browser: str) -> str:
        """The browser's own id opens its caches, so it is never stored."""
        return hmac.digest(self._secret, f"voter {browser}".encode(), "sha256").hex()[:16]


def _shared_secret(settings: Settings) -> str:
    """Unless the owner sets one, it comes from what outlives a restart, and what replicas share already."""
    if settings.signing_key:
        return settings.signing_key
    if not settings.feedback_dataset:
        return _stored_secret((local_folder(settings) if settings.feedback else settings.cache_dir) / KEY_FILE)
    from huggingface_hub import get_token

    return get_token() or _stored_secret(settings.cache_dir / KEY_FILE)


def _stored_secret(path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not (path.exists() and path.read_text()):
                path.touch(mode=0o600)
                path.write_text(secrets.token_urlsafe(32))
            return path.read_text()
    except OSError as error:
        raise BadInput(f"The signing key cannot be kept on disk: {error.strerror}. Set signing_key.") from None
