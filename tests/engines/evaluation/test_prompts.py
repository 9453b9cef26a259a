"""Files of prompts, as people save them."""

import pytest

from engines import BadInput, Limits
from engines.evaluation.prompts import read_prompts

WANTED = [("Où est Lima, au juste?", "Pérou"), ("2+2?", "4")]
JSON_LINES = '{"prompt": "Où est Lima, au juste?", "expect": "Pérou"}\n\n{"prompt": "2+2?", "expect": 4}\n'


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding, newline="")
    return read_prompts(tmp_path / name, Limits())


def pairs(file):
    return [(case.messages[-1].text, case.expect) for case in file.cases]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.jsonl", JSON_LINES, "utf-8-sig"),
        ("a.txt", JSON_LINES.replace("\n", "\r\n"), "utf-16"),
        ("a.json", "[" + JSON_LINES.replace("\n\n", ",\n") + "]", "utf-8"),
        ("a.csv", 'prompt,expect\n"Où est Lima, au juste?",Pérou\n2+2?,4', "utf-8"),
        ("a.CSV", "Expect; Prompt;\r\nPérou;Où est Lima, au juste?;\r\n;;\r\n4;2+2?;\r\n", "cp1252"),
        ("a.tsv", "prompt\texpect\nOù est Lima, au juste?\tPérou\n2+2?\t4\n", "utf-16"),
    ],
)
def test_every_form_gives_the_same_cases(tmp_path, name, text, encoding):
    file = read(tmp_path, name, text, encoding)
    assert (pairs(file), file.bad_lines, file.unused_fields) == (WANTED, {}, set())


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "prompt\n")])
def test_one_prompt_a_line_keeps_its_commas_and_braces(tmp_path, name, header):
    assert pairs(read(tmp_path, name, header + "a, b; c\n\n{x}\n")) == [("a, b; c", None), ("{x}", None)]


def test_a_row_of_training_data_expects_its_last_answer(tmp_path):
    row = '{"messages": [{"role": "user", "content": "a\u2028b"}, {"role": "assistant", "content": "c"}], "id": 1}'
    file = read(tmp_path, "a.jsonl", row)
    assert (pairs(file), file.unused_fields) == ([("a\u2028b", "c")], {"id"})


def test_bad_lines_are_named_and_the_rest_is_read(tmp_path):
    lines = ['{"prompt": "a', "[]", '{"messages": [{"role": "robot", "content": ""}]}', '{"prompt": 1}']
    lines += ['{"prompt": "a", "expect": ["b"]}', '{"prompt": " "}', '{"prompt": "fine"}']
    file = read(tmp_path, "a.jsonl", "\n".join(lines))
    causes = ["not valid JSON", "neither", "robot", "must be a text", "one text", "no question"]
    assert all(cause in file.bad_lines[line] for line, cause in enumerate(causes, 1))
    assert [case.line for case in file.cases] == [7]


def test_a_tables_bad_rows_are_named_by_their_lines(tmp_path):
    file = read(tmp_path, "a.csv", 'My prompts\nprompt,expect\n"two\nlines",a\nb,c,d\n,e\nf\n')
    assert (pairs(file), list(file.bad_lines)) == ([("two\nlines", "a"), ("f", None)], [1, 5, 6])
    with pytest.raises(BadInput, match="no column `prompt`"):
        read(tmp_path, "a.csv", "question,answer\na,b\n")
