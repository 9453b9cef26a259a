"""/metrics, in Prometheus' format. Every figure is read from the models when it is asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from demos.web.access import may_watch
from engines import Quartet
from engines.internal import ModelPool


async def metrics(quartet: Quartet, request: Request) -> Response:
    """The server's figures, in Prometheus' format.

    Any total of the work, read before and after somebody's request, tells its length and its time.
    """
    registry = CollectorRegistry()
    registry.register(_States(quartet.pool))
    if may_watch(quartet.settings, request):
        registry.register(_Work(quartet.pool))
        ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(eq=False)
class _States(Collector):
    """What any visitor may know."""

    pool: ModelPool

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily("quartet_model_ready", "1 while the model is loaded", labels=["model"])
        restarts = CounterMetricFamily("quartet_worker_restarts", "Workers replaced after dying", labels=["model"])
        for model in self.pool.models:
            ready.add_metric([model.name], model.status.state == "ready")
            restarts.add_metric([model.name], model.restarts)
        yield from (ready, restarts)


@dataclass(eq=False)
class _Work(Collector):
    """What only the owner may know."""

    pool: ModelPool

    def collect(self) -> Iterator[Metric]:
        in_flight = GaugeMetricFamily("quartet_requests_in_flight", "Jobs running or queued", labels=["model"])
        memory = GaugeMetricFamily("quartet_worker_memory_bytes", "The worker's resident memory", labels=["model"])
        jobs = CounterMetricFamily("quartet_requests", "Jobs by how they ended", labels=["model", "outcome"])
        tokens = CounterMetricFamily("quartet_tokens", "Tokens of finished answers", labels=["model", "kind"])
        first_token = HistogramMetricFamily("quartet_first_token_seconds", "Time to the first token", labels=["model"])
        with self.pool.lock:
            for model in self.pool.models:
                name = [model.name]
                totals = model.metrics
                in_flight.add_metric(name, len(model.visitors))
                memory.add_metric(name, model.memory)
                for outcome, count in totals.outcomes.items():
                    jobs.add_metric([*name, outcome], count)
                for kind, count in totals.tokens.items():
                    tokens.add_metric([*name, kind], count)
                buckets = [
                    ("+Inf" if math.isinf(bound) else str(bound), count) for bound, count in totals.first_tokens.items()
                ]
                first_token.add_metric(name, buckets, totals.first_token_seconds)
        yield from (in_flight, memory, jobs, tokens, first_token)
