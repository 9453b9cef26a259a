"""What a transcript says about whose turn it is. The lists are English; other languages rest on punctuation."""

import re
from difflib import SequenceMatcher

from engines.media.spacing import split_words

# Whisper puts a full stop or a question mark after whatever it last heard, so a last word must speak for itself.
DANGLING = re.compile(
    r"an?|the|my|your|our|their|and|or|but|because|if|than|whether|of|to|in|on|at|for|from|with|about|between|into"
    r"|u+[hm]+|e+rm?"
)
# What a listener says to show that they are listening, and what Whisper makes of a cough.
BACKCHANNEL = re.compile(
    r"[mh]+|[aeiou]+[hm]+|u?h+[aeu]+[hm]*|ahem|aha|ugh|oo+|ok|okay|yes|yeah|yep|yup|ja|right|alright|all|sure|wow|cool"
    r"|nice|good|great|i|see|got|it|thanks?|you|coughs?|coughing"
)
SOUND_NOTE = re.compile(r"\[.*?\]|\(.*?\)|\*.*?\*")  # as in "[inaudible]" and "(coughs)"
SENTENCE_ENDS = tuple(".?!。？！؟।")

ECHO_SHARE = 0.75  # of the letters heard, that are found in one place of the answer
MIN_MATCH = 3  # letters
FEW_LETTERS = 8  # with fewer, most would be found by chance, as those of "stop" are in "towns to"


def spoken_words(text: str) -> list[str]:
    """In lower case, with no punctuation."""
    return [word.strip() for word in split_words(re.sub(r"[\W_]+", " ", SOUND_NOTE.sub(" ", text).casefold()))]


def is_unfinished(text: str) -> bool:
    """Whether the speaker seems to have paused in the middle of a sentence."""
    words = spoken_words(text)
    text = text.rstrip("\"'”’» ")
    has_ended = text.endswith(SENTENCE_ENDS) and not text.endswith("..")
    return bool(words) and (not has_ended or bool(DANGLING.fullmatch(words[-1])))


def is_backchannel(text: str) -> bool:
    return all(map(BACKCHANNEL.fullmatch, spoken_words(text)))


def is_echo(text: str, answer: str) -> bool:
    """Whether `text` is a stretch of `answer`, give or take what was misheard."""
    heard = "".join(spoken_words(text))
    if len(heard) < FEW_LETTERS:
        return " ".join(spoken_words(text)) in " ".join(spoken_words(answer))
    said = "".join(spoken_words(answer))
    longest = SequenceMatcher(None, heard, said, autojunk=False).find_longest_match()
    start = longest.b - longest.a
    nearby = said[max(0, start - MIN_MATCH) : start + len(heard) + MIN_MATCH]
    blocks = SequenceMatcher(None, heard, nearby, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size >= MIN_MATCH) >= ECHO_SHARE * len(heard)
