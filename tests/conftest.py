import json
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Keywords for a small backbone with random local weights, which still tells colours apart."""
    import timm
    import torch

    torch.manual_seed(0)
    weights = tmp_path_factory.mktemp("weights") / "tiny.pt"
    torch.save(timm.create_model("test_vit", num_classes=0).state_dict(), weights)
    return {"backbone": "test_vit", "size": 32, "weights": str(weights)}


@pytest.fixture(scope="session")
def tiny_flags(tiny):
    return [f"--{name}={value}" for name, value in tiny.items()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a scratch folder."""
    from artstream.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "unexpected" not in err
        assert code == status, err
        return SimpleNamespace(
            out=out, err=err, lines=[json.loads(line) for line in out.splitlines() if line[:1] == "{"]
        )

    return run
