"""What happens when a GPU misbehaves. The CPU stands in for it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch

from artstream import VaDE
from extractors import BackboneError, BackboneSpec, backbone, devices, vit
from extractors.backbone import Backbone

PIXELS = np.random.default_rng(0).integers(0, 256, (11, 32, 32, 3), np.uint8)


@pytest.fixture
def spec(tiny):
    return BackboneSpec("test_vit", 32, weights=tiny["weights"])


@pytest.fixture
def expected(spec):
    return Backbone(spec, "cpu", exact=True).embed(PIXELS)


@pytest.fixture
def before_each_batch(monkeypatch):
    """Takes a function that is called with each batch on its way into the model."""
    class_token = vit.class_token

    def install(action):
        monkeypatch.setattr(vit, "class_token", lambda model, batch: action(batch) or class_token(model, batch))

    return install


@pytest.fixture
def broken_cuda(monkeypatch):
    ones = torch.ones

    def no_kernels(*shape, device=None, **options):
        if str(device).startswith("cuda"):
            raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)


def test_auto_gives_up_a_gpu_that_cannot_compute(broken_cuda, spec, expected, caplog):
    assert np.allclose(Backbone(spec, exact=True).embed(PIXELS), expected)
    [message] = caplog.messages
    assert "no kernel image" in message
    assert "using the CPU" in message


def test_a_device_that_was_asked_for_is_not_replaced(broken_cuda, spec):
    with pytest.raises(BackboneError, match=r"'cuda' is not available here .*no kernel image"):
        Backbone(spec, "cuda")
    with pytest.raises(BackboneError, match="'cuda:0' is not available"):
        VaDE(2, device="cuda:0").fit(PIXELS.reshape(11, -1))


def test_auto_gives_up_a_gpu_that_cannot_run_the_model(monkeypatch, spec, expected, caplog):
    monkeypatch.setattr(backbone, "pick_device", lambda name: torch.device("meta"))  # it takes weights but has no data
    loaded = Backbone(spec, exact=True)
    assert (loaded.device.type, loaded.pace.batch) == ("cpu", 16)
    assert np.allclose(loaded.embed(PIXELS), expected)
    assert "using the CPU" in caplog.text
    with pytest.raises(BackboneError, match="Cannot run"):
        Backbone(spec, "meta")


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_out_of_memory_halves_the_batch_for_good(before_each_batch, spec, expected, error):
    sizes, room = [], 3

    def allocate(batch):
        sizes.append(len(batch))
        if len(batch) > room:
            raise error

    before_each_batch(allocate)
    loaded = Backbone(spec, "cpu", exact=True)
    assert np.allclose(loaded.embed(PIXELS), expected, atol=1e-5)
    assert np.allclose(loaded.embed(PIXELS[:5]), expected[:5], atol=1e-5)
    assert sizes == [11, 5, 2, 2, 2, 2, 2, 1, 2, 2, 1]
    room = 0
    with pytest.raises(BackboneError, match="Cannot run"):
        loaded.embed(PIXELS)


def test_what_overflows_float16_is_computed_in_float32(monkeypatch, tmp_path, tiny):
    model = timm.create_model("test_vit", num_classes=0, checkpoint_path=tiny["weights"])
    model.patch_embed.proj.weight.data.fill_(150)  # a patch's 768 values then sum past 65,504 if they are far from grey
    torch.save(model.state_dict(), tmp_path / "large.pt")
    spec = BackboneSpec("test_vit", 32, weights=str(tmp_path / "large.pt"))
    pixels = np.stack([np.full((32, 32, 3), level, np.uint8) for level in (127, 255, 128, 0)])
    exact = Backbone(spec, "cpu", exact=True).embed(pixels)
    monkeypatch.setattr(backbone, "pick_dtype", lambda device: torch.float16)
    vectors = Backbone(spec, "cpu").embed(pixels)
    assert np.isfinite(vectors).all()
    assert np.isclose(vectors, exact, atol=1e-6).all(axis=1).tolist() == [False, True, False, True]


def test_a_device_that_is_not_thread_safe_serves_one_thread_at_a_time(monkeypatch, before_each_batch, spec):
    inside = threading.Lock()

    def work(batch):
        assert inside.acquire(blocking=False)
        time.sleep(0.01)
        inside.release()

    monkeypatch.setitem(devices._LOCKS, "cpu", devices.exclusive(torch.device("mps")))
    before_each_batch(work)
    two = [Backbone(spec, "cpu"), Backbone(spec, "cpu")]
    with ThreadPoolExecutor(4) as lanes:
        assert len(list(lanes.map(lambda loaded: loaded.embed(PIXELS, in_lane=True), two * 6))) == 12
