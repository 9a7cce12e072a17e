"""Many clients on the server, beside `classify` on the same images. It needs the dev extra."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil
import torch
from tasks import parser

from ratta import Classifier, Index, Prediction
from ratta._encoders.devices.machine import describe_machine
from ratta._inputs.files.folders import ImageFiles

SAME_SCORE = 1e-4
TIMEOUT_SECONDS = 120
MEMORY_READINGS = 5


class Reply(NamedTuple):
    outcome: str
    """`right`, `wrong`, or the status of a refusal."""
    seconds: float


def classify(classifier: Classifier, images: list[bytes]) -> tuple[list[Prediction], float]:
    """The answers, and images a second. Images that come as bytes are never cached."""
    started = time.perf_counter()
    answers = list(classifier.predict_many(images))
    return answers, len(images) / (time.perf_counter() - started)


def judge(response: httpx.Response, name: str, expected: Prediction) -> str:
    if response.status_code != httpx.codes.OK:
        return str(response.status_code)
    (found,) = response.json()
    same_label = found["image"] == name and found["label"] == expected.label
    return "right" if same_label and abs(found["score"] - expected.score) < SAME_SCORE else "wrong"


def client(
    url: str, images: list[bytes], answers: list[Prediction], numbers: Iterator[int], end: float
) -> list[Reply]:
    """All clients draw from `numbers`, so that they send different images."""
    replies = []
    with httpx.Client(timeout=TIMEOUT_SECONDS, verify=False, trust_env=False) as session:
        while (started := time.monotonic()) < end:
            at = next(numbers) % len(images)
            response = session.post(f"{url}classify", files={"files": (str(at), images[at])})
            waited = time.monotonic() - started
            replies.append(Reply(judge(response, str(at), answers[at]), waited))
            time.sleep(float(response.headers.get("Retry-After", 0)))
    return replies


@contextmanager
def serving(classes: Path, index: Index, backend: str) -> Iterator[tuple[psutil.Popen, str]]:
    """The server's process and its address."""
    command = [sys.executable, "-m", "ratta", "serve", "--port", "0"]
    command += ["--classes", classes, "--index", index.path, "--backend", backend]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r"http://\S+", line) for line in server.stderr)
            yield server, next(filter(None, addresses)).group()
        finally:
            server.terminate()


def watch_memory(server: psutil.Popen, seconds: float) -> list[str]:
    """In MB."""
    readings = []
    for _ in range(MEMORY_READINGS):
        time.sleep(seconds / MEMORY_READINGS)
        readings.append(f"{server.memory_info().rss / 1e6:,.0f}")
    return readings


def parse() -> argparse.Namespace:
    options = parser(__doc__)
    options.add_argument("--clients", type=int, default=32)
    options.add_argument("--seconds", type=float, default=300)
    return options.parse_args()


def main(scratch: Path) -> None:
    arguments = parse()
    os.environ["RATTA_CACHE_DIR"] = str(scratch / "cache")
    folder = arguments.data / arguments.tasks[0]
    images = [Path(path).read_bytes() for path in ImageFiles([folder / "test"])]
    classes = folder / "descriptions.json"
    index = Index.open(scratch / "index", create=True, model=arguments.model, backend=arguments.backend)
    index.add(folder / "pile")
    classifier = Classifier(classes, index)

    answers, before = classify(classifier, images)
    with (
        serving(classes, index, arguments.backend) as (server, url),
        ThreadPoolExecutor(arguments.clients) as pool,
    ):
        started = time.monotonic()
        end = started + arguments.seconds
        numbers = count()
        clients = [pool.submit(client, url, images, answers, numbers, end) for _ in range(arguments.clients)]
        memory = watch_memory(server, arguments.seconds)
        replies = [reply for each in clients for reply in each.result()]
        elapsed = time.monotonic() - started
    _, after = classify(classifier, images)

    outcomes = Counter(reply.outcome for reply in replies)
    waits = [reply.seconds for reply in replies if reply.outcome in ("right", "wrong")]
    served = len(waits) / elapsed
    direct = (before + after) / 2
    median, tail = np.percentile(waits, [50, 99])
    machine = describe_machine(torch.device("cpu"))
    print(f"{machine}; {arguments.clients} clients for {arguments.seconds:.0f} s")
    print(f"Responses: {dict(outcomes)}. p50 {median:.2f} s, p99 {tail:.2f} s.")
    print(f"Images a second: served {served:.1f}; classify {before:.1f} before and {after:.1f} after.")
    print(f"Ratio: {served / direct:.2f}. Memory at each fifth, MB: {'; '.join(memory)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
