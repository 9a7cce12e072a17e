"""`ratta index add` with a commit after every image, forked afresh for each line on stdin.

A line holds the largest file that the child may write. The child's process id is printed, then its exit code.
"""

import os
import resource
import sys

import lancedb  # noqa: F401  Seconds to load, so it is loaded once and not by each child.
import pandas  # noqa: F401  Likewise, for Arrow.
import tiny
import torch

from ratta._cli import main
from ratta._encoders import encoder, loading
from ratta._encoders.runtime import Runtime
from ratta._index import adding, store

index, folder, model = sys.argv[1:]
torch.set_num_threads(1)
loading.load_encoder(model, Runtime("cpu", "torch")).embed_images([tiny.picture()])
adding._COMMIT_SECONDS = 0
store._FRAGMENTS_BEFORE_COMPACTING = 8
encoder.Encoder.batch_size = 1
for line in sys.stdin:
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        os.dup2(2, 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(line), int(line)))
        main(["index", "add", index, folder, "--model", model, "--device", "cpu", "--backend", "torch"])
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
