"""Adapters that are served as models, from the worker of their base."""

from collections.abc import Callable, Collection
from dataclasses import replace

from engines.models.files import Adapter
from engines.models.peft import MERGE, Tuning, read_tuning
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types import catalogue
from engines.types.errors import Unavailable
from engines.types.limits import MEGABYTE
from engines.types.model import WorkerSpec
from engines.types.sampling import Sampling
from engines.worker.backends.llama.metadata import lora_base
from native.binding import NativeError
from native.llama.model import LlamaModel


class AdapterHost(Runner):
    """A GGUF model's Runner, which makes another for each adapter when it is first asked for.

    They all share the weights, the KV pool and the batcher, so an adapter takes no memory but its own matrices.
    `make_runner` takes an adapter's spec, its chat template and its handle.
    """

    def __init__(
        self, base: Runner, model: LlamaModel, template: str, make_runner: Callable[[WorkerSpec, str, int], Runner]
    ) -> None:
        self.info = base.info
        self._base = base
        self._model = model
        self._template = template
        self._make_runner = make_runner
        self._runners: dict[str, Runner] = {}  # by the adapter's name

    def adapted(self, adapter: Adapter) -> Runner:
        name = adapter.spec.name
        if name not in self._runners:
            self._runners = self._runners | {name: self._open(adapter)}  # `wake` reads it from another thread
        self.wake()
        return self._runners[name]

    def run(self, job: Job) -> JobSteps:
        self.wake()
        return self._base.run(job)

    def step(self) -> None:
        self._base.step()

    def batched_jobs(self) -> Collection[int]:
        return self._base.batched_jobs()

    def wake(self) -> None:
        for runner in (self._base, *self._runners.values()):
            runner.threads = self.threads
            runner.wake()

    def close(self) -> None:
        self._base.close()

    def _open(self, adapter: Adapter) -> Runner:
        from engines.models.adapters import converted  # the converters take a while to import

        spec = adapter.spec
        tuning = read_tuning(adapter.files)
        self._check_tokens(tuning)
        try:
            handle = self._model.load_adapter(converted(adapter, lora_base(self._model)))
        except NativeError as error:
            raise Unavailable("The adapter is damaged, or was made for another model than its base.") from error
        if spec.options.system_prompt is None and (usual := catalogue.system_prompt(self._template)):
            spec = replace(spec, options=replace(spec.options, system_prompt=usual))
        runner = self._make_runner(spec, spec.options.chat_template or tuning.template or self._template, handle)
        sampling = (spec.options.sampling or Sampling()).over(adapter.files.sampling or self.info.sampling)
        card = (*self.info.card, ("Adapter", f"LoRA, {adapter.files.weights[0].stat().st_size / MEGABYTE:,.1f} MB"))
        runner.info = replace(runner.info, sampling=sampling, card=card, notice=self.info.notice)
        return runner

    def _check_tokens(self, tuning: Tuning) -> None:
        vocabulary = self._model.vocabulary
        for token, text in tuning.added_tokens.items():
            if token >= vocabulary.size or vocabulary.text(token) != text:
                raise Unavailable(f"The adapter's tokenizer has the token {text!r}, and its base's does not. {MERGE}")
            if text == tuning.last_token and not vocabulary.ends_text(token):
                raise Unavailable(f"The adapter ends its answers with {text!r}, and its base does not. {MERGE}")
