"""/metrics, in Prometheus' format. Every figure is read from the models when it is asked for."""

import math
from collections.abc import Iterator

from engines.internal import ModelPool
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from engines import Quartet


async def metrics(quartet: Quartet, request: Request) -> Response:
    registry = CollectorRegistry()
    registry.register(_Models(quartet.pool))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


class _Models(Collector):
    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily("quartet_model_ready", "1 while the model is loaded", labels=["model"])
        in_flight = GaugeMetricFamily("quartet_requests_in_flight", "Jobs running or queued", labels=["model"])
        memory = GaugeMetricFamily("quartet_worker_memory_bytes", "The worker's resident memory", labels=["model"])
        restarts = CounterMetricFamily("quartet_worker_restarts", "Workers replaced after dying", labels=["model"])
        jobs = CounterMetricFamily("quartet_requests", "Jobs by how they ended", labels=["model", "outcome"])
        tokens = CounterMetricFamily("quartet_tokens", "Tokens of finished answers", labels=["model", "kind"])
        first_token = HistogramMetricFamily("quartet_first_token_seconds", "Time to the first token", labels=["model"])
        with self._pool.lock:
            for model in self._pool.models:
                name = [model.name]
                totals = model.metrics
                ready.add_metric(name, model.status.state == "ready")
                in_flight.add_metric(name, len(model.visitors))
                memory.add_metric(name, model.memory)
                restarts.add_metric(name, model.restarts)
                for outcome, count in totals.outcomes.items():
                    jobs.add_metric([*name, outcome], count)
                for kind, count in totals.tokens.items():
                    tokens.add_metric([*name, kind], count)
                buckets = [
                    ("+Inf" if math.isinf(bound) else str(bound), count) for bound, count in totals.first_tokens.items()
                ]
                first_token.add_metric(name, buckets, totals.first_token_seconds)
        yield from (ready, in_flight, memory, restarts, jobs, tokens, first_token)
