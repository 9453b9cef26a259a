from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from engines import BadInput, Experiment
from engines.lab.findings import FilledSlot
from engines.lab.formula import USAGE
from engines.lab.slots import parse_definitions, split_prompt
from engines.media.arrays import save_rows
from tests.support.fuzzing import HALF_A_PAIR, damaged, fuzzed, made_of

WIDTH = 576
HUGE = "0x" + "f" * 5000  # too long for Python to write in decimal
FILES = {"rows.npy": save_rows([[0.5] * WIDTH] * 2), "x.csv": b"1;0,5", "empty": b""}
FORMULAS = [
    "king - man + 0.5 * woman",
    'blend(France, "New Zealand", w)',
    "tokens(4649, 30) / 2",
    "-noise(rows=4, seed=1)",
    'file("rows.npy") + file("x.csv", "name")',
    'project("x.csv", "rows.npy", "empty")',
]
PYTHON = ("lambda:", " if ", " else ", " for ", " in ", "not ", "f'{", "}'", "b''", "1j", "None", "True", "...", ":=")
words = made_of(*"+-*/(),.=[]\"'\\#w“” ", "**", "\\ud83d", HALF_A_PAIR, *PYTHON, *(f"{name}(" for name in USAGE))
formulas = words | damaged(FORMULAS, words.map(lambda text: text[:5000]))
# Each of these nests as deep as it is long.
chains = st.builds(
    lambda link, count, end: link * count + end,
    st.sampled_from(["-", "not ", "a+", "a**", "a<", "a.", "(", "[", "lambda:", "a if a else ", "blend("]),
    st.sampled_from([30, 99, 130, 190, 390, 3000]),
    st.sampled_from(["a", HUGE]),
)


@fuzzed
@given(formula=formulas | chains, weight=st.floats(0, 1))
@example(formula=HUGE, weight=0)
@example(formula=f"tokens({HUGE})", weight=0)
@example(formula="a" + "()" * 390, weight=0)
def test_a_formula_fills_its_slot_or_is_refused(quartet, formula, weight):
    experiment = Experiment("{a}", {"a": formula}, weight=weight, files=FILES)
    try:
        rows = quartet.inject.fill(experiment).result(FilledSlot).rows
    except BadInput as refusal:
        assert 0 < len(str(refusal).encode()) < 1000
    else:
        assert rows.values.shape[1] == WIDTH


@fuzzed
@given(made_of("a", "é2", " = ", ":", "{", "}", "#", "\n", "France", HALF_A_PAIR))
def test_definitions_name_slots_that_a_prompt_can_hold(text):
    with suppress(BadInput):
        for name in parse_definitions(text):
            assert [slot.name for slot in split_prompt(f"{{{name}}}")] == [name]
