"""What one request may ask for. docs/limits.md explains each figure."""

from dataclasses import dataclass

from engines.types.errors import TooLarge

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    upload_mb: int = 2000
    body_mb: int = 100
    json_depth: int = 64
    json_values: int = 1_000_000
    text_chars: int = 500_000
    messages: int = 2000
    output_tokens: int = 8192
    grammar_chars: int = 50_000
    images: int = 16
    image_megapixels: int = 250
    vector_mb: int = 256
    audio_hours: int = 4
    caption_lag_seconds: int = 120
    completions: int = 256
    embedding_inputs: int = 256
    queue_depth: int = 64
    requests_per_visitor: int = 32
    sockets: int = 32
    sockets_per_visitor: int = 4
    socket_idle_seconds: int = 300
    file_minutes: int = 120
    documents: int = 16
    document_mb: int = 50
    document_pages: int = 2000
    document_chars: int = 5_000_000
    ocr_pages: int = 50
    document_seconds: int = 300
    lab_tokens: int = 512
    patch_tokens: int = 32
    steering_examples: int = 64
    message_parts: int = 10_000
    decoding_mb: int = 900
    decoding_seconds: int = 120
    step_seconds: int = 15
    spoken_chars: int = 10_000
    spoken_minutes: int = 20
    comment_chars: int = 2000
    feedback_mb: int = 500
    daily_feedback_mb: int = 5

    def check(self, name: str, amount: float, what: str) -> None:
        """Refuse an amount past the limit `name`. `what` describes it, with `{}` for the number."""
        limit = getattr(self, name)
        if amount > limit:
            shown = f"{amount:,}" if isinstance(amount, int) else f"{amount:,.1f}"
            raise TooLarge(f"{what.format(shown)}; the limit ({name}) is {limit:,}.")
