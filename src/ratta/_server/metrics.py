"""What Prometheus can read."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "ratta_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram("ratta_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.queued = Gauge("ratta_queued_images", "Images waiting or at work.", registry=registry)
        self.batches = Histogram(
            "ratta_batch_images", "Images taken at once.", buckets=[2**n for n in range(9)], registry=registry
        )
