"""Embedding on a Ray cluster. Workers read, decode and embed, and the driver alone commits."""

import json
import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.extras import require
from ratta._base.work import batched, counted, log
from ratta._encoders.identity import ModelIdentity
from ratta._encoders.runtime import Runtime
from ratta._index.columns import FEATURE_BITS
from ratta._index.identifying import IdSet
from ratta._index.rows import Embedder, Row

if TYPE_CHECKING:
    from ratta._encoders.detail.detail import Detail
    from ratta._encoders.encoder import Encoder

Work = Callable[[Iterable[Any], Embedder], Iterator[Row]]
"""From the entries of a job, which travel as JSON, to their rows."""

_JOBS_AT_ONCE = 4096
_JOBS_AHEAD = 2  # For each worker, so that none waits for the driver.
_SHARE_OF_ONE_CORE = 0.5
_CONNECT_SECONDS = 10
_DASHBOARD_STEP = "start_api_server"
_TYPES = dict.fromkeys(("source", "vector", "thumbnail", *FEATURE_BITS), pa.binary())
_TYPES |= {"taken": pa.timestamp("ms"), "orientation": pa.int8()}
_SCHEMA = pa.schema((name, _TYPES.get(name, pa.string())) for name in Row._fields)


class Cluster:
    """One worker for each GPU, or else for each machine, since a model uses all of a machine's cores."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._cores = [node["CPU"] for node in nodes if node.get("CPU")]
        self._gpus = int(sum(node.get("GPU", 0) for node in nodes))
        if not self._cores:
            raise RattaError("the Ray cluster has no CPUs to work on")
        self.size = self._gpus or len(self._cores)

    def run(
        self,
        work: Work,
        jobs: Iterable[list[Any]],
        held: Callable[[], IdSet],
        model: ModelIdentity,
        runtime: Runtime,
        detail: "Detail | None",
    ) -> Iterator[Row]:
        ray = self._ray
        on_gpus = bool(self._gpus) and runtime.device != "cpu"
        # Ray Data hangs when actors take every CPU.
        cores = int(min(self._cores)) - 1 or _SHARE_OF_ONE_CORE
        share = {"num_gpus": 1, "num_cpus": 0} if on_gpus else {"num_cpus": cores}
        for some in batched(jobs, _JOBS_AT_ONCE):
            size = min(len(some), self._gpus if on_gpus else len(self._cores))
            rows = ray.data.from_items([json.dumps(job) for job in some], override_num_blocks=len(some))
            rows = rows.map_batches(
                _Worker,
                fn_constructor_args=(work, [ray.put(held())], model, runtime, detail),
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=_JOBS_AHEAD),
                **share,
            )
            try:
                for block in rows.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                    yield from (Row(**row) for row in block.to_pylist())
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise RattaError(f"a Ray worker failed ({cause}); what was committed is kept") from None


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """Join a cluster. An empty address stands for the one on this machine, or else a new one."""
    if address is None:
        yield None
        return
    require("ray", "--ray", "ray", "pandas")
    _check_reachable(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if (not address and "RAY_ADDRESS" not in os.environ) or address == "local":
        # Despite its name, this keeps a new cluster on loopback on every system.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray
    import ray.data

    try:
        with without_dashboard():
            ray.init(address or None, log_to_driver=False, logging_level=logging.CRITICAL)
    except (OSError, ValueError, RuntimeError) as error:
        raise RattaError(f"cannot start or join the Ray cluster: {first_line(error)}") from None
    try:
        ray_log = logging.getLogger("ray.data")
        ray_log.handlers = [logging.NullHandler()]
        ray_log.propagate = False
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        # One block a job, so that a job which is run again after a worker's death is seen once and whole.
        context.target_max_block_size = None
        cluster = Cluster(ray)
        log.info("Working on Ray, with %s.", counted(cluster.size, "worker"))
        yield cluster
    finally:
        ray.shutdown()


def without_dashboard() -> AbstractContextManager[Any]:
    """Keep Ray from starting its dashboard's process, which asks three clouds' metadata services where it is.

    Ray has no setting for this: it starts that process even with the dashboard and usage statistics off. So
    the step does nothing until the result is closed.
    """
    from ray._private.node import Node

    if (usual := getattr(Node, _DASHBOARD_STEP, None)) is None:
        raise RattaError(
            "this release of Ray cannot be started without its dashboard, which contacts cloud services; "
            'run pip install "ratta[ray]" for one that can'
        )
    restoring = ExitStack()
    restoring.callback(setattr, Node, _DASHBOARD_STEP, usual)
    setattr(Node, _DASHBOARD_STEP, lambda *_, **__: None)
    return restoring


class _Worker:
    def __init__(
        self, work: Work, held: list[Any], model: ModelIdentity, runtime: Runtime, detail: "Detail | None"
    ) -> None:
        import ray

        self._work = work
        self._held = ray.get(held[0])
        self._detail = detail
        self._model = model
        self._runtime = runtime

    def __call__(self, batch: pa.Table) -> pa.Table:
        entries = [entry for job in batch["item"].to_pylist() for entry in json.loads(job)]
        rows = self._work(entries, Embedder(lambda: self._encoder, lambda _: self._held, self._detail))
        return pa.Table.from_pylist([row._asdict() for row in rows], _SCHEMA)

    @cached_property
    def _encoder(self) -> "Encoder":
        from ratta._encoders.loading import load_recorded

        return load_recorded(self._model, self._runtime, "the index")


def _check_reachable(address: str) -> None:
    """Fail quickly, where Ray itself would go on trying for minutes."""
    if address in ("", "auto", "local"):
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdecimal():
        raise UsageError(f"--ray takes HOST:PORT, from a machine of the cluster, and not {address}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise RattaError(f"no Ray cluster answers at {address}: {first_line(error)}") from None
