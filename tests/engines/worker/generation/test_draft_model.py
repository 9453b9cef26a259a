"""A draft model changes the speed, and nothing else."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import ModelSettings, Reply, Sampling, Settings, Unavailable
from engines.bundle.bundle import Bundle
from engines.worker.backends.llama.sampler import ChainSampler, GumbelSampler
from engines.worker.generation.batcher import MOST_DRAFTED, Batcher, StepCost
from engines.worker.generation.draft_model import MAX_DRAFT, DraftModel, DraftOrder
from tests.engines.worker.generation.test_scheduler import (
    CONTEXT,
    Answer,
    ToyDecoder,
    Worker,
    assert_right,
    prompts,
    run_of,
)
from tests.support import CHAT, chat_only, greedy, tiny


class Sized:
    def __init__(self, size):
        self.size = size
        self.suppressed = []


class DraftedAnswer(Answer):
    """The toy draft model agrees with the large one, except at every `wrong_every`th cell."""

    def __init__(self, spans, length, wrong_every):
        super().__init__(spans, length)
        self.wrong_every = wrong_every
        self.steps = 0
        self.guesses = 0

    def draft_order(self):
        return DraftOrder(len(self.expected) - len(self.sequence) - 1, self.guess)

    def guess(self, outputs, ahead):
        token, position = map(int, outputs)
        assert position == len(self.sequence) + ahead
        self.guesses += 1
        return (token if position % self.wrong_every else 7), 1.0

    def consume(self, outputs):
        self.steps += 1
        super().consume(outputs)


class SteadyCost(StepCost):
    """Whatever the clock says, the draft model's passes cost nothing."""

    def record(self, tokens, seconds):
        pass


def drafting_worker(cells=400, parallel=4, swaps=True):
    sizes = {"parallel": parallel, "slots": 2 * parallel, "swaps": swaps}
    worker = Worker(cells=cells, **sizes)
    small = ToyDecoder(cells=cells + MAX_DRAFT * parallel, batch=32, **sizes)
    small.vocabulary = Sized(8)
    worker.batcher = Batcher(worker.decoder, speculate=True, draft_model=DraftModel(small))
    worker.batcher._cost = SteadyCost()
    return worker


answers = st.builds(DraftedAnswer, prompts, st.integers(1, 40), st.sampled_from([1, 3, 1000]))


@settings(max_examples=100)
@given(
    st.lists(st.tuples(answers, st.sampled_from([0, 3, 25])), min_size=3, max_size=8),
    st.integers(CONTEXT, 2 * CONTEXT),
    st.integers(1, 4),
    st.booleans(),
)
def test_every_answer_is_what_it_would_be_alone_and_neither_pool_overflows(work, cells, parallel, swaps):
    worker = drafting_worker(cells, parallel, swaps)
    for task, pause in work:
        for _ in range(pause):
            worker.step()
        worker.start(task)
    worker.finish()
    for task, _ in work:
        assert_right(task)


def test_a_draft_model_rests_under_load():
    guesses = {}
    for users in (MOST_DRAFTED, MOST_DRAFTED + 1):
        worker = drafting_worker()
        answers = [worker.start(DraftedAnswer([run_of(user + 1, 5)], 60, 1000)) for user in range(users)]
        for _ in range(8):
            worker.step()
        guesses[users] = sum(answer.guesses for answer in answers)
    assert guesses[MOST_DRAFTED] > 0 == guesses[MOST_DRAFTED + 1]


def test_a_good_draft_model_saves_steps_and_a_bad_one_is_soon_left_alone():
    worker = drafting_worker()
    good = worker.start(DraftedAnswer([run_of(1, 10)], 150, wrong_every=1000))
    worker.finish()
    bad = worker.start(DraftedAnswer([run_of(2, 10)], 150, wrong_every=1))
    worker.finish()
    assert good.steps < 30
    assert bad.guesses < 100


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_the_cost_of_a_token_is_measured(share):
    cost = StepCost()
    for tokens in (1, 8, 1, 4):
        cost.record(tokens, 0.02 * (1 + share * (tokens - 1)))
    assert cost.of_drafted_token(1) == pytest.approx(share)
    assert cost.plain_seconds(1) == pytest.approx(0.02)


def test_shared_noise_keeps_the_distribution_and_can_be_foreseen():
    logits = np.array([2, 1.5, 1, 0, -1, 1.2], np.float32)
    sampling = Sampling(temperature=0.8, top_k=4, seed=3)
    shares = []
    for kind in (ChainSampler, GumbelSampler):
        sampler = kind(Sized(len(logits)), sampling, [])
        shares.append(np.bincount([sampler.sample(logits) for _ in range(4000)], minlength=6) / 4000)
    np.testing.assert_allclose(*shares, atol=0.03)
    foreseen = [sampler.guess(logits, ahead)[0] for ahead in range(20)]
    assert foreseen == [sampler.sample(logits) for _ in range(20)]


def test_a_real_model_takes_its_draft_models_tokens():
    with chat_only(CHAT, ModelSettings(draft=CHAT, context=256)) as quartet:
        streams = [quartet.chat.complete(text, greedy(5)) for text in ("a b c d e f g", "A B C D E F G")]
        replies = [Reply().add(stream) for stream in streams]
        assert quartet.chat.reply("Hi", Sampling(max_tokens=6, seed=1)).text
    assert [reply.text for reply in replies] == [" h i j k l", " H I J K L"]
    assert sum(reply.finished.accepted_draft_tokens for reply in replies) > 0  # and no n-gram repeats


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return str(tiny.text_gguf(tmp_path_factory.mktemp("large") / "large.gguf", "llama"))


@pytest.mark.parametrize(
    ("architecture", "tokens", "cause"),
    [("llama", 2 * tiny.VOCABULARY, "another vocabulary"), ("mamba", tiny.VOCABULARY, "recurrent")],
)
def test_a_draft_model_that_does_not_fit_is_refused(large, tmp_path, architecture, tokens, cause):
    small = tiny.text_gguf(tmp_path / "small.gguf", architecture, tokens=tokens)
    with chat_only(large, ModelSettings(draft=str(small))) as quartet, pytest.raises(Unavailable, match=cause):
        quartet.wait()


def test_a_bundle_takes_the_draft_model_along(large, tmp_path):
    small = str(shutil.copy(large, tmp_path / "small.gguf"))
    alone = Settings(chat=large, vision=None, speech=None, embedding=None)
    bundle = Bundle(replace(alone, models={large: ModelSettings(draft=small)}))
    assert 'draft = "./files/2/small.gguf"' in bundle.files["quartet.toml"].decode()
    assert bundle.files["files/2/small.gguf"].name == "small.gguf"
    assert bundle.models[0].disk == 2 * Bundle(alone).models[0].disk
