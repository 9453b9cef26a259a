"""What the page says about an answer: its progress, then its figures."""

import math
from html import escape

from demos.ui.widgets import facts_html, notice_html, progress_html
from engines import Model, Reply

# Probabilities below which a token is shaded as unsure, and as a long shot.
UNSURE, LONG_SHOT = 0.6, 0.2


def report_html(reply: Reply, model: Model, *extra: str, stopped: bool = False) -> str:
    dropped = reply.started.dropped_messages if reply.started else 0
    notice = f"The conversation outgrew the context, so the model no longer sees its first {dropped} messages."
    return (notice_html(notice) if dropped else "") + _state(reply, model, extra, stopped)


def _state(reply: Reply, model: Model, extra: tuple[str, ...], stopped: bool) -> str:
    if done := reply.finished:
        used, context = done.prompt_tokens + done.completion_tokens, model.info.context if model.info else 0
        return facts_html(
            *extra,
            f"{done.tokens_per_second:.1f} tokens/s" if done.tokens_per_second else "",
            f"first token in {done.first_token_seconds:.2f} s",
            f"context {used:,} of {context:,}" if context else "",
            "cut off at the length limit" if done.reason == "length" else "",
        )
    if stopped or reply.text:
        return facts_html(*extra, "Stopped" if stopped else "Writing…")
    progress = reply.progress
    return progress_html(progress.stage, progress.fraction) if progress else progress_html("Thinking", None)


def probabilities_html(reply: Reply) -> str:
    """Each token shaded by how likely the model found it, with its rivals as a tooltip."""
    spans, pending = [], b""
    for choice in reply.choices:
        pending += choice.chosen.piece
        text = pending.decode(errors="replace")
        if text.endswith("\ufffd") and choice is not reply.choices[-1]:  # half a character joins the next token
            continue
        pending, probability = b"", math.exp(choice.chosen.logprob)
        shade = "long-shot" if probability < LONG_SHOT else "unsure" if probability < UNSURE else "sure"
        rivals = "".join(f"\n{each.text!r} {math.exp(each.logprob):.0%}" for each in choice.top)
        spans.append(f'<span class="{shade}" title="{probability:.0%}{escape(rivals)}">{escape(text)}</span>')
    legend = (
        f'<span class="sure">over {UNSURE:.0%}</span> <span class="unsure">over {LONG_SHOT:.0%}</span> '
        '<span class="long-shot">less</span>'
    )
    return f'<div class="tokens"><p>{"".join(spans)}</p><small>Probability: {legend}</small></div>' if spans else ""
