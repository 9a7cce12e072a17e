"""What Prometheus can read."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "ratta_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram("ratta_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.queued = Gauge("ratta_queued_images", "Images waiting or at work.", registry=registry)
        self.recent = Gauge("ratta_recent_images", "New images that drift is judged on.", registry=registry)
        self.unfamiliar = Gauge(
            "ratta_unfamiliar_images", "The recent images that are unlike the archive.", registry=registry
        )
        self.drifted = Gauge("ratta_drifted", "1 if the recent images have drifted.", registry=registry)
        self.batches = Histogram(
            "ratta_batch_images", "Images taken at once.", buckets=[2**n for n in range(9)], registry=registry
        )


class Measured:
    """Counts and times every response, refusals included."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def measured(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.monotonic() - started)
            await send(message)

        await self._app(scope, receive, measured)
