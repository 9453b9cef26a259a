"""GBNF means here what it means to llama.cpp, and costs a bounded time."""

import time

import numpy as np
import pytest

from engines import BadInput, Sampling
from engines.worker.generation.output import budget
from engines.worker.generation.output.gbnf import gbnf_as_lark
from engines.worker.generation.output.token_mask import compile_grammar, output_vocabulary
from tests.support.scripted import ScriptedModel, vocabulary

TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
LISTS = """
# Nested lists.
root ::= "[" ws ( value ( "," ws value )* )? "]"   # a comment
value ::= (root | number |
    "\\"" [^"\\\\]* "\\"") ws
number ::= "-"? [0-9]+ ("." [0-9]{1, 3})?
ws ::= ([ \\t\\n] ws)?
"""
WORDS = " | ".join(f'"w{number}"' for number in range(2500))


def no_markers(_):
    return False


def matches(grammar, text):
    output = output_vocabulary(vocabulary(), no_markers)
    matcher = compile_grammar(gbnf_as_lark(grammar, output.named), output.tokenizer, "The grammar")
    tokens = vocabulary().encode(text, special=True)
    return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("grammar", "allowed", "refused"),
    [
        (LISTS, '[ 1.25, ["a b",\n[]] ]', "[1.2345]"),
        ('root ::= word "s"\nword ::= [a-z]+', "cats", "cat"),
        ('root ::= word "s" | "(" root ")"\nword ::= [a-z]+', "((cats))", "(cats"),
        ('root ::= Name name\r\nName ::= "A"\r\nname ::= "b"\r\nstart ::= "c"', "Ab", "bb"),
        (r'root ::= [\x41\u00e9\U0001F600\]\-^&~/-]+ "\t\"" .', 'Aé😀]-^&&~/\t"\n', 'B\t"\n'),
        ('root ::= "a"{2} "b"{2,} "c"{0} "d"{0,5000}', "aabbbddd", "aabc"),
        ('root ::= | "a"', "", "b"),
        ("root ::= ([a-z]?){100}", "abc", "a" * 101),
        ('root ::= [a-z] root | "."', "ab" * 3000 + ".", "ab"),
        (f'root ::= "(" root ")" | {WORDS}', "(w2499)", "(w2500)"),
        ("root ::= " + '("a" ' * 60 + ")?" * 60, "a" * 60, "a" * 61),
        ("root ::= <|im_start|> !<|im_start|> <[1000-1002]>?", "<|im_start|>yes", "<|im_start|><|im_start|>"),
    ],
    ids=lambda value: value[:20],
)
def test_a_grammar_allows_its_language(grammar, allowed, refused):
    assert matches(grammar, allowed)
    assert not matches(grammar, refused)


@pytest.mark.parametrize(
    ("grammar", "cause"),
    [
        ('start ::= "a"', "no rule named root"),
        ("root ::= other", "no rule named other"),
        ('root ::= "a"\nb = "c"', "expected ::= on line 2"),
        ('root ::= "a', "end of the quotation"),
        (r'root ::= "\q"', "a character"),
        ('root ::= "a"{3,2}', "repeats"),
        ("root ::= <no such token>", "not one token"),
        ("root ::= " + "(" * 24_000, "nested"),
        ('root ::= "a"' + "*" * 24_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_grammar_is_refused_with_its_fault(grammar, cause):
    with pytest.raises(BadInput, match=cause):
        matches(grammar, "")


def test_any_back_end_with_logits_keeps_to_a_grammar_and_survives_a_costly_one():
    model = ScriptedModel(TEMPLATE)
    with pytest.raises(BadInput, match="The grammar"):
        model.reply("words", sampling=Sampling(grammar="root ::= x{600} | [a-m] root\nx ::= x x | . |"))
    assert model.reply("maybe", sampling=Sampling(grammar='root ::= "yes" | "no"')).text in ("yes", "no")


def test_the_budget_counts_work_and_not_waiting(monkeypatch):
    monkeypatch.setattr(budget, "SPARE_SECONDS", 0.3)

    def work():
        began = time.thread_time()
        while time.thread_time() - began < 0.1:
            np.ones(1000).sum()

    shared = budget.Budget("The grammar", answers=16)
    shared.spend(lambda: time.sleep(0.5))
    shared.spend(work)
    with pytest.raises(BadInput, match="too much work"):
        for _ in range(5):
            shared.spend(work)
