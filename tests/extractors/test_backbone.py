import os
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

from extractors import BackboneError, BackboneSpec, int8, int8_kernels
from extractors.backbone import Backbone
from extractors.decode import decode
from extractors.fold import fold_norms
from extractors.weights import hub_settings

PHOTOS = [Image.fromarray(photo[:, shift:]) for photo in load_sample_images().images for shift in (0, 200)]


def embed(backbone, photos=PHOTOS):
    return backbone.embed(np.stack([decode(photo, backbone.framing) for photo in photos]))


def plain_timm(name, size, **options):
    with hub_settings():
        model = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, size, size)}
    with torch.inference_mode():
        features = model(torch.stack(list(map(timm.data.create_transform(**config), PHOTOS))))
    return torch.nn.functional.normalize(features).numpy()


def test_the_default_agrees_with_plain_timm_whatever_the_batch():
    threads, fast, exact = torch.get_num_threads(), Backbone(), Backbone(exact=True)
    assert (embed(exact) * plain_timm(exact.spec.name, 154, img_size=154)).sum(axis=1).min() > 0.98
    assert (embed(fast) * embed(exact)).sum(axis=1).min() > 0.99
    assert embed(fast, PHOTOS[:1])[0] @ embed(fast)[0] > 0.995
    assert fast.spec == exact.spec
    assert torch.get_num_threads() == threads


def test_eight_bit_sums_cannot_overflow():
    """Inputs that line up with a row of weights are the worst case for sums kept in 16 bits."""
    if not int8.is_worthwhile(torch.device("cpu"), 154):
        pytest.skip("this processor does not use the 8-bit path")
    random = np.random.default_rng(0)
    weight = np.vstack([np.ones((1, 256)), -np.ones((1, 256)), np.eye(2, 256), random.standard_t(2, (44, 256))])
    linear = torch.nn.Linear(256, 48).requires_grad_(False)
    linear.weight.copy_(torch.tensor(weight))
    x = np.vstack([weight, -weight]).astype(np.float32)
    for zero, inputs in ((int8_kernels.ZERO, x), (int8_kernels.GELU_ZERO, x.clip(-0.17))):
        codes, steps, out = np.empty(x.size, np.uint8), np.empty(2 * len(x), "f4"), np.empty((len(x), 48), "f4")
        for row, line in enumerate(inputs):
            int8_kernels._round(line, row, zero, codes, steps)
        int8_kernels._linear(int8._pack([(linear, torch.ones(1))], zero), 0, codes, steps, out, False)
        sizes = np.outer(np.linalg.norm(inputs, axis=1), np.linalg.norm(weight, axis=1))
        assert (np.abs(out - linear(torch.tensor(inputs)).numpy()) < 0.06 * sizes).all()


@pytest.mark.parametrize("size", [14, 75])
def test_the_default_at_other_sizes_and_on_flat_pictures(size):
    photos = [*PHOTOS, Image.new("RGB", (9, 9)), Image.new("RGB", (9, 9), "white")]
    fast, exact = (embed(Backbone(BackboneSpec(size=size), exact=exact), photos) for exact in (False, True))
    assert (fast * exact).sum(axis=1).min() > 0.97


def test_norms_are_folded_only_where_that_changes_nothing():
    class Skip(torch.nn.Sequential):
        def forward(self, x):
            return self[1](y := self[0](x)) + y

    for kind, folded in ((torch.nn.Sequential, True), (Skip, False)):
        model = kind(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).eval().requires_grad_(False)
        model[1].running_var.fill_(4)
        x, weight = torch.rand(2, 3, 8, 8), model[0].weight
        expected = model(x)
        fold_norms(model, 8)
        assert torch.allclose(model(x), expected, atol=1e-5)
        assert (model[0].weight is not weight) == folded


def test_the_lean_pass_computes_timms_function(tiny):
    backbone = Backbone(BackboneSpec("test_vit", 160, weights=tiny["weights"]), exact=True)
    model = timm.create_model("test_vit", num_classes=0, checkpoint_path=tiny["weights"]).eval()
    pixels = np.stack([decode(photo, backbone.framing) for photo in PHOTOS])
    expected = torch.nn.functional.normalize(model(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1))
    assert np.allclose(backbone.embed(pixels), expected.detach(), atol=1e-5)


def test_a_convolutional_model_whole_and_cut():
    name = "mobilenetv3_small_100.lamb_in1k"
    whole = embed(Backbone(BackboneSpec(name), exact=True))
    assert (whole * plain_timm(name, 224)).sum(axis=1).min() > 0.97
    cut = embed(Backbone(BackboneSpec(name, 96, layer=2)))
    assert cut.shape[1] < whole.shape[1]
    assert np.allclose(np.linalg.norm(cut, axis=1), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "no_such_net"}, "no model called"),
        ({"weights": "missing.pt"}, "does not exist"),
        ({"name": "resnet18"}, "Cannot load"),
        ({"fingerprint": "other"}, "not those that made"),
        ({"layer": 99}, "Cannot run"),
    ],
)
def test_errors_are_sentences(tiny, change, message):
    with pytest.raises(BackboneError, match=message):
        embed(Backbone(BackboneSpec(**{"name": "test_vit", "size": 32, "weights": tiny["weights"]} | change)))


def test_offline_works_once_cached_and_otherwise_says_what_to_do(tmp_path):
    Backbone(BackboneSpec("mobilenetv3_small_100.lamb_in1k"))
    PHOTOS[0].save(tmp_path / "a.jpg")
    command, offline = (
        [sys.executable, "-m", "artstream", "embed", "-q", "--preset=fast", "a.jpg"],
        os.environ | {"HF_HUB_OFFLINE": "1"},
    )
    subprocess.run(command, cwd=tmp_path, env=offline, check=True, capture_output=True)
    cold = subprocess.run(
        command, cwd=tmp_path, env=offline | {"HF_HUB_CACHE": str(tmp_path)}, capture_output=True, text=True
    )
    assert cold.returncode == 1
    assert len(cold.stderr.splitlines()) == 1
    assert "--weights" in cold.stderr
