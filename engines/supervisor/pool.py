"""The models of one server, and what they share: cores, memory and each visitor's allowance."""

import threading
from dataclasses import replace

from engines.models.names import HubName, likeness, parse_hub_name, parse_name
from engines.models.remote_key import remote_key
from engines.supervisor.media_pool import MediaPool
from engines.supervisor.model import Model
from engines.supervisor.process import worker_environment
from engines.types.catalogue import CIRCUIT_MODELS, LAB_MODEL, LAB_MODEL_WIDTH
from engines.types.errors import BadInput, Busy, QuartetError, Unavailable, UnknownModel, WrongWidth
from engines.types.fairness import Shares
from engines.types.limits import MEGABYTE
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES, Role
from engines.types.settings import ModelSettings, Settings
from native.cpu import usable_memory

# Bytes that a worker is taken to need beyond its weights, until it has been measured.
WORKER_OVERHEAD = 500 * MEGABYTE


class ModelPool:
    """Every model of one server. One lock guards them all, since loading one may unload another."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.Condition()
        self.models: list[Model] = []  # replaced and never changed, so it can be read without the lock
        self._unlisted: list[Model] = []  # the bases of adapters, where the settings do not name them
        # It shares the cores and the allowances, but it is not a model that anyone chooses, so it is not listed.
        self.reader = self._new(settings.ocr or "documents", "documents", ModelSettings(kernels=False))
        # For the lab's examples. Only the lab lists them, and nothing fetches one until it is asked for.
        has_examples = "lab" in settings.shown_tabs and settings.examples.lab is None
        self.lab_only = [self._new(name, "chat", settings.for_model(name)) for name in CIRCUIT_MODELS if has_examples]
        self.media = MediaPool(self, settings.limits, worker_environment(settings))

    @property
    def essential(self) -> list[Model]:
        """The models without which the server is not healthy: those of its settings that are fetched at start."""
        return [model for model in self.models if self._is_configured(model) and not self._is_on_demand(model)]

    def check_health(self) -> bool:
        """A balancer sends no requests to a server that is not healthy, so asking also tries again what is due."""
        for model in self.essential:
            if model.status.state == "failed" or model.is_failing:
                model.start_if_due()
        needed = [model for model in self.models if self._is_configured(model) and not ROLES[model.spec.role].optional]
        if any(model.is_failing for model in (*needed, self.reader)):
            return False
        return all(model.status.state in ("ready", "standby") for model in self.essential)

    def add_from_hub(self, name: str) -> Model:
        """Load a chat model that a person has typed, and wait for it. One that fails is not kept."""
        parse_hub_name(name)
        if not isinstance(parse_name(name), HubName):
            raise BadInput("That name is also a local path. Give it with --chat instead.")
        model = self.add(name, "chat")
        try:
            model.describe()
        except QuartetError:
            if not self._is_configured(model):
                self.remove(model)
            raise
        return model

    def add(self, name: str, role: Role) -> Model:
        """Register a model, or return the one already registered. Nothing is loaded yet."""
        settings = self.settings
        with self.lock:
            for model in self.of(role):
                if model.spec.name == name:
                    return model
            model = self._new(name, role, replace(settings.for_model(name), remote_key=remote_key(name, settings)))
            if twins := sum(other.name.partition(" (")[0] == model.name for other in self.models):
                model.name += f" ({twins + 1})"
            self.models = [*self.models, model]
            return model

    def base_for(self, adapter: Model, name: str) -> Model:
        """The model whose worker serves an adapter: one of the server's if any will do, and else one for it alone."""
        if any(model.base is adapter for model in self.models):
            raise Unavailable("It is an adapter, and so cannot be the base of another.")
        own = self.settings.models.get(adapter.spec.name, ModelSettings()).of_worker()
        fitting = [
            model
            for model in (*self.of("chat"), *self._unlisted)
            if likeness(model.spec.name, name) and replace(model.spec.options, **own) == model.spec.options
            if model is not adapter and not model.base
        ]
        if fitting:
            return max(fitting, key=lambda model: likeness(model.spec.name, name))
        base = self._new(name, "chat", replace(self.settings.for_model(name), **own))
        base.spec = replace(base.spec, refresh=adapter.spec.refresh, retest=adapter.spec.retest)
        self._unlisted = [*self._unlisted, base]
        return base

    def remove(self, model: Model) -> None:
        with self.lock:
            self.models = [other for other in self.models if other is not model]
        model.close()

    def of(self, *roles: Role) -> list[Model]:
        return [model for role in roles for model in self.models if model.spec.role == role]

    def find(self, name: str | None, *roles: Role) -> Model:
        """A model by its name, or by its role for that role's default. No name means the first."""
        candidates = self.of(*roles)
        for model in candidates:
            if not name or name in (model.name, model.spec.role):
                return model
        if not candidates or name in roles:
            raise UnknownModel(f"This server has no {name if name in roles else roles[0]} model.")
        names = ", ".join(model.name for model in candidates)
        raise UnknownModel(f"No model named {str(name)[:100]!r} can serve this request. Choose from: {names}.")

    def explained(self, error: QuartetError) -> QuartetError:
        """A refusal of rows names the models that they fit, which only the pool knows."""
        if not isinstance(error, WrongWidth):
            return error
        fitting = [model.name for model in self.of("chat", "vision") if _width(model) in error.widths]
        advice = f" That is the width of {' and '.join(fitting)}: name it as the model." if fitting else ""
        return BadInput(f"{error}{advice}")

    def close(self) -> None:
        self.media.close()
        for model in (*self.models, *self.lab_only, self.reader):
            model.close()
        for base in self._unlisted:  # read last, since a model that is open may still add one
            base.close()

    def admit(self, visitor: str) -> None:
        """An allowance is a whole address's. The empty name is the owner's own program, which has none."""
        limit = self.settings.limits.requests_per_visitor
        holders = [holder for model in self._workers() for holder in model.visitors] + self.media.visitors
        in_flight, _ = Shares(holders).of(visitor)
        if visitor and in_flight >= limit:
            raise Busy(f"You have too many requests in flight; the limit (requests_per_visitor) is {limit}.")

    def share_cores(self) -> None:
        """Divide the threads among the workers that have jobs.

        ggml's threads meet at a barrier after every operation. With more threads than cores, each barrier
        waits for the operating system's next time slice, and all engines slow down many times over.
        """
        busy = [model for model in self._workers() if model.visitors and (not model.info or model.info.uses_cores)]
        for rank, model in enumerate(busy):
            share, spare = divmod(max(0, self.settings.threads - self.media.running), len(busy))
            if rank < spare:
                share += 1
            model.set_threads(max(1, share))

    def make_room(self, model: Model) -> None:
        """Unload idle models of its role, least recently used first, until `model` fits the memory budget."""
        if not ROLES[model.spec.role].several or model.shares_worker:
            return
        budget = self.settings.memory_mb * MEGABYTE if self.settings.memory_mb else usable_memory() // 2
        others = [other for other in self._workers() if other.spec.role == model.spec.role and other is not model]
        loaded = [other for other in others if other.status.state == "ready" or (other.visitors and other.size)]
        excess = sum(map(_footprint, [model, *loaded])) - budget
        for other in sorted(loaded, key=lambda other: other.last_used):
            if excess > 0 and not other.visitors:
                excess -= _footprint(other)
                other.unload()
        if excess > 0 and any(other.visitors for other in loaded):
            raise Busy(f"{model.name} does not fit the memory budget beside the models in use. Try again soon.")

    def _is_configured(self, model: Model) -> bool:
        return model.spec.name in self.settings.names_of(model.spec.role)

    def _is_on_demand(self, model: Model) -> bool:
        """Few visitors open the lab, so its model is not fetched at start unless it is the one that chats."""
        is_for_the_lab = model.spec.name == LAB_MODEL and LAB_MODEL in self.settings.chat[1:]
        return is_for_the_lab or ROLES[model.spec.role].on_demand

    def _workers(self) -> list[Model]:
        models = (*self.models, *self._unlisted, *self.lab_only, self.reader)
        return [model for model in models if not model.shares_worker]

    def _new(self, name: str, role: Role, options: ModelSettings) -> Model:
        settings = self.settings
        spec = WorkerSpec(name, role, options, settings.limits, settings.cache_dir, settings.threads)
        return Model(spec, self, worker_environment(settings))


def _width(model: Model) -> int:
    """Floats in one of its rows, or 0 while that is not known."""
    if model.info:
        return model.info.width
    return LAB_MODEL_WIDTH if model.spec.name == LAB_MODEL else model.width


def _footprint(model: Model) -> int:
    """Bytes that a model takes, or will take once it is loaded."""
    return model.memory if model.status.state == "ready" else model.size + WORKER_OVERHEAD
