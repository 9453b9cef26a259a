"""Small ONNX decoders with real attention, and the tokenizers that go with them."""

import io
import json

import numpy as np
import onnx
import sentencepiece
from onnx import TensorProto, helper, numpy_helper

from tests.support.tiny import VOCABULARY, copy_tokenizer

LAYERS, HEADS, HEAD = 2, 2, 8
WIDTH = HEADS * HEAD
GLM_PIECES = ["<n>", "<|tab|>", *(f"<|blank_{count}|>" for count in range(2, 81)), "[gMASK]", "<sop>", "<eop>"]


def train_sentencepiece(path, symbols):
    """One piece for each letter, and bytes for the rest. Returns the vocabulary's size."""
    text = ["the quick brown fox jumps over a lazy dog, My Name Is Ada. 问答你好"]
    options = {"model_type": "char", "byte_fallback": True, "hard_vocab_limit": False, "minloglevel": 2}
    options |= {"normalization_rule_name": "identity", "user_defined_symbols": symbols}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=(model := io.BytesIO()), **options
    )
    path.write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).vocab_size()


def chatglm(folder):
    _save(_Graph(train_sentencepiece(folder / "sentencepiece.model", GLM_PIECES), glm=True), folder)
    return folder


def modern(folder):
    copy_tokenizer(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": "tiny", "max_position_embeddings": 2048}))
    _save(_Graph(VOCABULARY, glm=False), folder)
    return folder


def _save(graph, folder):
    body = helper.make_graph(graph.nodes, "tiny", graph.inputs, graph.outputs, graph.weights)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin")


class _Graph:
    def __init__(self, vocabulary, *, glm):
        self.nodes, self.inputs, self.outputs, self.weights = [], [], [], []
        self.glm, self.random, op = glm, np.random.default_rng(0), self.op
        ids = self.input("input_ids", TensorProto.INT64, [1, "new"])
        mask = self.input("prefix_mask" if glm else "attention_mask", TensorProto.INT64, [1, "total"])
        total, new = (op("Gather", op("Shape", each), np.int64(1)) for each in (mask, ids))
        keys = op("Range", np.int64(0), total, np.int64(1))
        queries = op("Range", op("Sub", total, new), total, np.int64(1))
        visible = op("LessOrEqual", keys, op("Unsqueeze", queries, np.int64([1])))
        if glm:
            self.input("use_past", TensorProto.BOOL, [])
            visible = op("Or", visible, op("Cast", mask, to=TensorProto.BOOL))
        positions = queries if glm else self.input("position_ids", TensorProto.INT64, [1, "new"])
        state = op("Add", op("Gather", self.matrix(vocabulary), ids), op("Gather", self.matrix(2048), positions))
        for layer in range(LAYERS):
            query = op("Transpose", self.heads(state), perm=[0, 2, 1, 3])
            key, value = (self.cached(state, layer, kind) for kind in ("key", "value"))
            scores = op(
                "Where", visible, op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2])), np.float32(-1e9)
            )
            mixed = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3])
            state = op("Add", state, op("Reshape", mixed, np.int64([1, -1, WIDTH])))
        never_ends = np.zeros(vocabulary, np.float32)
        never_ends[: 3 + len(GLM_PIECES)] = -100  # the control tokens come first in both vocabularies
        self.output("logits", op("Add", op("MatMul", state, self.matrix(vocabulary).T), never_ends))

    def op(self, kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), name := f"w{len(self.weights)}"))
        return name

    def matrix(self, rows):
        return self.random.normal(0, 0.4, (rows, WIDTH)).astype(np.float32)

    def input(self, name, kind, shape):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name, value):
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def heads(self, state):
        return self.op("Reshape", self.op("MatMul", state, self.matrix(WIDTH)), np.int64([1, -1, HEADS, HEAD]))

    def cached(self, state, layer, kind):
        """[1, heads, total, head], whichever way the cache itself is laid out."""
        op, new = self.op, self.heads(state)
        if not self.glm:
            past = self.input(f"past_key_values.{layer}.{kind}", TensorProto.FLOAT, [1, HEADS, "past", HEAD])
            present = op("Concat", past, op("Transpose", new, perm=[0, 2, 1, 3]), axis=2)
            self.output(f"present.{layer}.{kind}", present)
            return present
        past = self.input(f"past_{kind}_{layer}", TensorProto.FLOAT, [1, "past", HEADS, HEAD])

        def branch(*parts):
            name = f"{past}_{len(parts)}"
            result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            return helper.make_graph([helper.make_node("Concat", parts, [name], axis=1)], name, [], [result])

        present = op("If", "use_past", then_branch=branch(past, new), else_branch=branch(new))
        self.output(f"present_{kind}_{layer}", present)
        return op("Transpose", present, perm=[0, 2, 1, 3])
