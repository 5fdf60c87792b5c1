"""Which weights a name loads, and what the hub hears of it."""

import json
import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from extractors import BackboneError, BackboneSpec
from extractors.backbone import Backbone

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
COMMIT = "0" * 40


def vectors(name, weights=None):
    return Backbone(BackboneSpec(name, 32, weights=weights), exact=True).embed(PIXELS)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder of the model someone/tiny in an otherwise empty Hugging Face cache."""
    repository = tmp_path / "cache" / "models--someone--tiny"
    folder = repository / "snapshots" / COMMIT
    folder.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    torch.manual_seed(1)
    model = timm.create_model("test_vit")
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "test_vit", "pretrained_cfg": model.default_cfg}))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def requests(published, monkeypatch):
    """A stand-in for the hub that serves that model under any name. It notes whether usage reporting was on."""
    made = []

    def download(repo_id, filename, **_):
        made.append((filename, not huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY))
        return str(published / filename)

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    return made


@pytest.mark.parametrize("name", ["hf-hub:someone/tiny", "HF_HUB:someone/tiny", f"hf-hub:someone/tiny@{COMMIT}", ""])
def test_a_model_on_disk_needs_no_hub_and_takes_other_weights(published, requests, tiny, name):
    name = name or f"local-dir:{published}"
    assert np.allclose(vectors(name), vectors("test_vit", str(published / "model.safetensors")))
    assert np.allclose(vectors(name, tiny["weights"]), vectors("test_vit", tiny["weights"]))
    assert not np.allclose(vectors(name, tiny["weights"]), vectors(name), atol=0.01)
    assert requests == []


def test_a_download_reports_no_usage_and_leaves_the_hosts_setting(published, requests, tiny):
    assert np.allclose(vectors("hf-hub:someone/uncached"), vectors("hf-hub:someone/tiny"))
    assert set(requests) == {("config.json", False), ("model.safetensors", False)}
    assert not huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
    assert np.allclose(vectors("hf-hub:someone/uncached", tiny["weights"]), vectors("test_vit", tiny["weights"]))


def test_a_timeout_of_years_does_not_break_a_download(published, monkeypatch):
    settings, timeouts = huggingface_hub.constants, set()

    def download(repo_id, filename, **_):
        timeouts.update((settings.HF_HUB_ETAG_TIMEOUT, settings.HF_HUB_DOWNLOAD_TIMEOUT))
        return str(published / filename)

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", download)
    monkeypatch.setattr(settings, "HF_HUB_ETAG_TIMEOUT", 2**31)
    monkeypatch.setattr(settings, "HF_HUB_DOWNLOAD_TIMEOUT", 7)
    vectors("hf-hub:someone/uncached")
    assert min(timeouts) == 7
    assert max(timeouts) * 1000 < 2**31  # the most milliseconds that poll and epoll take
    assert settings.HF_HUB_ETAG_TIMEOUT == 2**31


def test_stored_vectors_keep_the_weights_that_made_them(published, requests, tiny, tmp_path, caplog):
    stored = Backbone(BackboneSpec("hf-hub:someone/tiny", 32)).spec
    assert Backbone(replace(stored, weights=tiny["weights"])).spec == stored
    assert "is not used" in caplog.text
    with pytest.raises(BackboneError, match=r"tiny\.pt .* are not those that made"):
        Backbone(replace(stored, weights=tiny["weights"], fingerprint="other"))
    moved = shutil.copy(published / "model.safetensors", tmp_path)
    assert Backbone(replace(stored, weights=moved)).spec.weights == moved


def test_a_hub_id_without_its_prefix_is_explained():
    with pytest.raises(BackboneError, match="hf-hub:someone/tiny"):
        Backbone(BackboneSpec("someone/tiny"))
