"""The action that answers: from the messages that the browser sends to the frames that it saves."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from demos.conversations.markdown import answer_html
from demos.conversations.saved import SavedPassage, SavedPoint, SavedSources, SavedToken
from demos.ui.conversation.controls import chosen_sampling
from demos.ui.conversation.files import as_pictures
from demos.ui.conversation.subject import Question, SentAttachment, Subject, route_of, subject_of
from demos.ui.conversation.tab import ConversationTab
from demos.ui.runs import Run
from demos.ui.status import loading
from demos.ui.widgets import label_of
from demos.web.adaptation import read_adaptation
from engines import AnswerOptions, BadInput, Passage, Quartet, Reply, Sampling, Sources, Stream
from engines.internal import Capability, Model, ModelInfo, Part, Routing, SampledToken, TextEvent, unsupported

Frame = dict[str, Any]  # fields of a SavedMessage, with its `html` and `progress`


async def answer(quartet: Quartet, tab: ConversationTab, question: Question, run: Run) -> AsyncIterator[Frame]:
    """Each frame holds the whole text so far, so that whichever was saved last is an answer by itself.

    If the model is to look at pictures whose pixels were not sent, a last frame names them as `pixels_needed`.
    """
    if tab.name == "vision" and not question.attachments:
        raise BadInput("Attach a picture first.")

    route = await asyncio.to_thread(route_of, quartet, tab, question, run.visitor)
    if not route.model.info:
        async for progress in loading(route.model):
            yield {"progress": progress}
        # Only a loaded model is known to see, or to be a base model.
        route = await asyncio.to_thread(route_of, quartet, tab, question, run.visitor)
    info = await asyncio.to_thread(route.model.describe)
    subject = _checked_subject(quartet, question, route, info)
    shown = subject.attachments if route.looks else []
    if needed := [picture.id for picture in shown if not picture.picture]:
        yield {"pixels_needed": needed}
        return

    sampling = _sampling(quartet, tab, question, route.model, info)
    verbatim = _continues_text(route, info) or bool(sampling.grammar) or sampling.json_schema is not None
    details = [question.detail_of(picture) for picture in shown]
    yield {
        "model": label_of(quartet, route.model),
        "given": [picture.id for picture in shown],
        "looked": "low" if "low" in details else "high" if details else "",
        "verbatim": verbatim,
    }

    parts: Sequence[Part] = await as_pictures(quartet, shown, details, run)
    parts = parts or [attachment.document for attachment in subject.attachments]
    stream = await asyncio.to_thread(_submit, quartet, question, subject, parts, route, sampling, run.visitor)
    reply = Reply()
    async for events in run.follow(stream):
        earlier = reply.sources
        reply.add(events)
        frame = await asyncio.to_thread(_frame, reply, info, verbatim)
        if (adaptation := question.settings.adaptation) and route.model.name != question.settings.model:
            unedited = f"Another model gave this answer, so “{adaptation.label}” does not apply to it."
            frame["notice"] = f"{unedited} {frame['notice']}".strip()
        if reply.sources and reply.sources is not earlier:
            frame |= _evidence(reply.sources, subject)
        elif reply.finished and shown and all(picture.mostly_text for picture in shown):
            frame["sources"] = await asyncio.to_thread(checked_against_print, reply.text, subject)
        yield frame


def _continues_text(route: Routing, info: ModelInfo) -> bool:
    return info.base_model and not route.looks


def _checked_subject(quartet: Quartet, question: Question, route: Routing, info: ModelInfo) -> Subject:
    if _continues_text(route, info):
        if question.turns and question.turns[-1].attachments:
            raise BadInput("A base model only continues text. Choose a chat model to ask about files.")
        return subject_of(question, (), looks=False)
    subject = subject_of(question, route.files, looks=route.looks)
    attached = question.turns[-1].attachments if question.turns else []
    if route.looks:
        quartet.settings.limits.check("images", len(subject.attachments), "There are {} pictures to compare")
    elif attached and all(map(_is_unreadable, attached)) and not quartet.chat.route(look=True).looks:
        raise BadInput("This server has no model that sees pictures, and no text was found in this one.")
    return subject


def _is_unreadable(attachment: SentAttachment) -> bool:
    return attachment.is_picture and not any(page.text for page in attachment.pages)


def _sampling(quartet: Quartet, tab: ConversationTab, question: Question, model: Model, info: ModelInfo) -> Sampling:
    settings = question.settings
    sampling = chosen_sampling(settings.sampling, info, tab.sampling_for(model), quartet.settings.limits)
    if settings.adaptation and model.name == settings.model:
        return replace(sampling, **read_adaptation(settings.adaptation.model_dump()))
    return sampling


def _submit(
    quartet: Quartet,
    question: Question,
    subject: Subject,
    parts: Sequence[Part],
    route: Routing,
    sampling: Sampling,
    visitor: str,
) -> Stream[TextEvent]:
    model = route.model
    if _continues_text(route, model.describe()):
        text = "".join(turn.content for turn in subject.turns)
        return quartet.chat.complete(text, sampling, model=model.name, visitor=visitor)
    messages = subject.messages(question.settings.system, parts)
    if model.spec.role == "vision":
        return quartet.vision.stream(messages, sampling, trim=True, visitor=visitor)
    can_reason = Capability.REASONING in model.describe().capabilities
    options = AnswerOptions(thinking=question.settings.thinking if can_reason else None)
    if parts and not route.looks:
        every_file = range(len(parts)) if question.choice.files else None
        options = replace(options, use_files=every_file, summary=question.choice.summary)
    return quartet.chat.stream(messages, sampling, model=model.name, trim=True, visitor=visitor, options=options)


def _evidence(sources: Sources, subject: Subject) -> Frame:
    def saved(passage: Passage) -> SavedPassage:
        return SavedPassage.parse(asdict(replace(passage, file=subject.positions[passage.file])))

    unused = {position for position, use in enumerate(sources.files) if use.given == "nothing"}
    return {
        "given": [each.id for position, each in enumerate(subject.attachments) if position not in unused],
        "sources": SavedSources(
            passages=[saved(passage) for passage in sources.passages],
            whole=sources.whole,
            total_passages=sources.total_passages,
            quote=saved(sources.quote) if sources.quote else None,
            unsupported=list(sources.unsupported or ()),
            summary=sources.summary,
            from_notes=any(use.given == "notes" for use in sources.files),
            points=[SavedPoint(text=point.text, passage=saved(point.passage)) for point in sources.points],
        ),
    }


def checked_against_print(text: str, subject: Subject) -> SavedSources:
    """A model that looks at print invents figures too. What OCR read is the best account of that print."""
    printed = [picture.document.text for picture in subject.attachments]
    asked = [turn.content for turn in subject.turns if turn.role == "user"]
    return SavedSources(passages=[], whole=True, unsupported=unsupported(text, "\n".join([*printed, *asked])))


def _frame(reply: Reply, info: ModelInfo, verbatim: bool) -> Frame:
    frame: Frame = {
        "content": reply.text,
        "reasoning": reply.reasoning,
        "notice": _notice(reply),
        "tokens": _tokens(reply.tokens, is_whole=bool(reply.finished)),
    }
    if not verbatim:
        frame["html"] = answer_html(reply.text)
    if reply.progress:
        frame["progress"] = reply.progress
    if reply.finished:
        frame |= {"state": "finished", "facts": _facts(reply, info)}
    return frame


def _notice(reply: Reply) -> str:
    notices = [reply.sources.notice] if reply.sources else []
    if reply.started and (dropped := reply.started.dropped_messages):
        notices.append(
            f"The conversation outgrew the context, so the model no longer sees its first {dropped} messages."
        )
    return " ".join(filter(None, notices))


def _facts(reply: Reply, info: ModelInfo) -> list[str]:
    finished = reply.finished
    assert finished
    if not finished.prompt_tokens and reply.sources:  # the question was declined, and no model ran
        return []
    facts = []
    if finished.tokens_per_second:
        facts.append(f"{finished.tokens_per_second:.1f} tokens/s")
    facts.append(f"first token in {finished.first_token_seconds:.2f} s")
    used = finished.prompt_tokens + finished.completion_tokens
    if used <= info.context:  # a summary in parts uses more than one context
        facts.append(f"context {used:,} of {info.context:,}")
    if finished.reason == "length":
        facts.append("cut off at the length limit")
    return facts


def _tokens(sampled: Sequence[SampledToken], *, is_whole: bool) -> list[SavedToken]:
    tokens = []
    pending = b""
    for token in sampled:
        pending += token.chosen.piece
        text = pending.decode(errors="replace")
        if text.endswith("\ufffd") and not (is_whole and token is sampled[-1]):  # half a character joins the next
            continue
        pending = b""
        rivals = [(rival.text, _probability(rival.logprob)) for rival in token.top]
        tokens.append(SavedToken(text=text, probability=_probability(token.chosen.logprob), rivals=rivals))
    return tokens


def _probability(logprob: float) -> float:
    return round(math.exp(logprob), 4)
