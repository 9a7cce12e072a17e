"""No GPU is needed: torch is made to answer as it does on the machines in question."""

import numpy as np
import pytest
import tiny
import torch

from ratta import RattaError, UsageError
from ratta._encoders.devices.choosing import choose_device
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime


@pytest.fixture
def old_driver(monkeypatch):
    ones = torch.ones

    def refusing(*sizes, device=None, **more):
        if str(device).startswith("cuda"):
            raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nMore.")
        return ones(*sizes, device=device, **more)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", refusing)


def test_a_gpu_that_is_counted_but_cannot_run_falls_back_to_the_cpu(old_driver, ratta, siglip, photos):
    run = ratta("classify", *photos, "--classes", "red,blue", "--model", siglip, "--backend", "torch")
    assert run.code == 0
    assert "Using the CPU, because the GPU cannot be used: The NVIDIA driver" in run.err
    with pytest.raises(UsageError, match=r"cuda cannot be used .*too old.*--device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize("room", [3, 0])
def test_a_batch_shrinks_until_it_fits(siglip, monkeypatch, room):
    encoder = load_encoder(siglip, Runtime("cpu", "torch"))
    images = [tiny.picture(seed=seed) for seed in range(8)]
    expected = encoder.embed_images(images)
    tower = encoder.run_vision

    def small(pixels):
        if len(pixels) > room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return tower(pixels)

    monkeypatch.setattr(encoder, "run_vision", small)
    if room:
        assert np.allclose(encoder.embed_images(images), expected, atol=1e-5)
    else:
        with pytest.raises(RattaError, match=r"out of memory.*--device cpu"):
            encoder.embed_images(images)
