"""Each form of tokenizer, converted and run by llama.cpp, against the library that made it."""

import io
import json
import unicodedata
from contextlib import closing, contextmanager

import pytest
import sentencepiece
from tokenizers import Tokenizer

from engines.worker.backends.llama.metadata import normaliser
from engines.worker.generation.prompt.builder import PromptBuilder
from native.llama.model import LlamaModel
from tests.support import tiny
from tests.support.references import TEXTS

LETTERS = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
# The alternatives of each family's regular expression.
PATTERNS = {
    "Llama 3": [CONTRACTION, LETTERS + r"\p{L}+", r"\p{N}{1,3}", SYMBOLS + r"[\r\n]*", SPACES],
    "Qwen": [CONTRACTION, LETTERS + r"\p{L}+", r"\p{N}", SYMBOLS + r"[\r\n]*", SPACES],
    "Qwen3.5": [CONTRACTION, LETTERS + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", SPACES],
    "Mistral Nemo": [
        f"{LETTERS}{UPPER}*{LOWER}+",
        f"{LETTERS}{UPPER}+{LOWER}*",
        r"\p{N}",
        SYMBOLS + r"[\r\n/]*",
        SPACES,
    ],
    "Phi-4-mini": [
        f"{LETTERS}{UPPER}*{LOWER}+{CONTRACTION}?",
        f"{LETTERS}{UPPER}+{LOWER}*{CONTRACTION}?",
        r"\p{N}{1,3}",
        SYMBOLS + r"[\r\n/]*",
        SPACES,
    ],
}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
PREPEND = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, MARK_SPACES]}
AT_START = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}


@contextmanager
def model_of(folder, files):
    """`files` gives each file's bytes, or its JSON."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with closing(LlamaModel([tiny.text_gguf(folder / "m.gguf", "llama", tokenizer=folder, tokens=1024)])) as model:
        yield model


@contextmanager
def vocabulary_of(folder, files):
    with model_of(folder, files) as model:
        yield model.vocabulary


def assert_prompts_as_tokenizers_does(folder, files, texts):
    with model_of(folder, files) as model:
        reference = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        builder = PromptBuilder(model.vocabulary, "", normaliser=normaliser(model))
        for text in texts:
            expected = list(reference.encode(text, add_special_tokens=False).ids)
            assert list(builder.raw([text])[-1].ids) == expected


def assert_as_tokenizers_does(vocabulary, file, texts):
    reference = Tokenizer.from_file(str(file)).compile()
    for text in texts:
        assert vocabulary.encode(text, special=True) == list(reference.encode(text, add_special_tokens=False).ids)


def added(text, number, special=True, rstrip=False):
    flags = {"special": special, "rstrip": rstrip, "lstrip": False, "single_word": False, "normalized": False}
    return {"id": number, "content": text, **flags}


@pytest.fixture(scope="module")
def byte_level(tmp_path_factory):
    """SmolLM2's commonest tokens, and some that only one splitter or another lets form."""
    folder = tmp_path_factory.mktemp("tokenizer")
    tiny.copy_tokenizer(folder)
    file = json.loads((folder / "tokenizer.json").read_bytes())
    ids = {text: number for text, number in file["model"]["vocab"].items() if number < 900}
    merges = [merge for merge in file["model"]["merges"] if merge.replace(" ", "") in ids]
    for merge in ("0 0", "1 4", "1 5", "15 9", "t '", "el C"):
        ids[merge.replace(" ", "")] = len(ids)
        merges.append(merge)
    return file | {"model": file["model"] | {"vocab": ids, "merges": merges}}


def trained(**options):
    """A SentencePiece model like Llama's. The texts with other scripts are left out, so that they fall to bytes."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for text in TEXTS if text.isascii()),
        model_writer=model,
        model_type="bpe",
        vocab_size=380,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def as_tokenizer_json(model, normalizer=None, pre_tokenizer=None, more=()):
    """Every way of joining two pieces into a third is a merge, ranked as that third is."""
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
    ids = {pieces.id_to_piece(number): number for number in range(len(pieces))}
    pairs = ([text[:cut], text[cut:]] for text in ids for cut in range(1, len(text)))
    merges = [pair for pair in pairs if pair[0] in ids and pair[1] in ids]
    tokens = [added(text, ids[text]) for text in ("<unk>", "<s>", "</s>")]
    tokens += [added(text, ids.get(text, len(ids) + n), **flags) for n, (text, flags) in enumerate(more)]
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    first = {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}}
    return {
        "version": "1.0",
        "added_tokens": tokens,
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": first},
        "model": {"type": "BPE", "vocab": ids, "merges": merges, "byte_fallback": True, "unk_token": "<unk>"},
    }


@pytest.mark.parametrize("family", PATTERNS)
def test_byte_level_splitters(tmp_path, byte_level, family):
    split = {"type": "Split", "pattern": {"Regex": "|".join(PATTERNS[family])}, "behavior": "Isolated", "invert": False}
    to_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    file = byte_level | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, to_bytes]}}
    with vocabulary_of(tmp_path, {"tokenizer.json": file}) as vocabulary:
        assert_as_tokenizers_does(vocabulary, tmp_path / "tokenizer.json", TEXTS)
        assert not vocabulary.adds_bos


@pytest.mark.parametrize("normalizer", [{"type": "NFC"}, None])
def test_accents_are_composed_where_the_tokenizer_does_so(tmp_path, byte_level, normalizer):
    texts = [unicodedata.normalize("NFD", text) for text in ("Très tôt, à Hà Nội", "한국어 がぎ", "Å" * 200)]
    assert_prompts_as_tokenizers_does(tmp_path, {"tokenizer.json": byte_level | {"normalizer": normalizer}}, texts)


def test_vocab_json_and_merges_txt(tmp_path, byte_level):
    gpt2 = byte_level | {"pre_tokenizer": byte_level["pre_tokenizer"]["pretokenizers"][-1]}
    files = {
        "reference.json": gpt2,
        "vocab.json": gpt2["model"]["vocab"],
        "merges.txt": "\n".join(["#version: 0.2", *gpt2["model"]["merges"], ""]).encode(),
        "added_tokens.json": {"<|im_start|>": 1},
        "special_tokens_map.json": {"additional_special_tokens": ["<|im_start|>"]},
    }
    with vocabulary_of(tmp_path, files) as vocabulary:
        assert_as_tokenizers_does(vocabulary, tmp_path / "reference.json", [*TEXTS, "<|im_start|>user"])
        assert "<|im_start|>" in vocabulary.control_tokens


@pytest.mark.parametrize("prefix", [True, False])
def test_a_lone_tokenizer_model(tmp_path, prefix):
    model = trained(add_dummy_prefix=prefix, user_defined_symbols=["<b>"], control_symbols=["[INST]"])
    reference = sentencepiece.SentencePieceProcessor(model_proto=model)
    texts = [text for text in TEXTS if not (prefix and "<b>" in text)]  # llama.cpp would put a space after it too
    with vocabulary_of(tmp_path, {"tokenizer.model": model}) as vocabulary:
        assert [vocabulary.encode(text) for text in texts] == reference.encode(texts)
        assert vocabulary.control_tokens.keys() == {"<unk>", "<s>", "</s>", "[INST]"}
        assert (vocabulary.adds_bos, vocabulary.bos) == (True, reference.bos_id())


def test_gemmas_tokenizer_adds_no_space_and_prints_its_runs_of_spaces(tmp_path):
    model = trained(add_dummy_prefix=False, user_defined_symbols=["▁▁"])
    file = as_tokenizer_json(model, MARK_SPACES, more=[("▁▁", {"special": False})])
    with vocabulary_of(tmp_path, {"tokenizer.json": file}) as vocabulary:
        assert_as_tokenizers_does(vocabulary, tmp_path / "tokenizer.json", TEXTS)
        for text in TEXTS:
            assert b"".join(map(vocabulary.piece, vocabulary.encode(text))).decode() == text


@pytest.mark.parametrize(
    ("template", "texts"),
    [("{{ messages }}", ["<s>The capital</s> is", "The capital is", " The capital"]), (None, ["The capital is"])],
)
def test_mistrals_tokenizer_adds_a_space_only_at_the_start(tmp_path, template, texts):
    files = {
        "tokenizer.json": as_tokenizer_json(trained(), pre_tokenizer=AT_START),
        "tokenizer_config.json": {"chat_template": template},
    }
    assert_prompts_as_tokenizers_does(tmp_path, files, texts)


@pytest.mark.parametrize("name", ["Phi-3-mini", "my-tuning"])
@pytest.mark.parametrize("rstrip", [True, False])
def test_white_space_after_a_special_token_follows_the_tokenizer_whatever_the_name(tmp_path, name, rstrip):
    more = [("<|endoftext|>", {}), ("<|user|>", {"rstrip": rstrip})]
    with vocabulary_of(tmp_path / name, {"tokenizer.json": as_tokenizer_json(trained(), PREPEND, more=more)}) as ours:
        assert_as_tokenizers_does(ours, tmp_path / name / "tokenizer.json", [*TEXTS, "<|user|>\nThe capital"])
        assert ours.adds_bos


def test_every_token_that_generation_config_lists_ends_an_answer(tmp_path):
    files = {"tokenizer.model": trained(), "generation_config.json": {"eos_token_id": [2, 300, 301]}}
    with vocabulary_of(tmp_path, files) as vocabulary:
        assert [token for token in range(380) if vocabulary.ends_text(token)] == [2, 300, 301]
