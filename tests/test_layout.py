import ast
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["cli", "replay", "report", "pipeline", "exporting", "intake", "prefetch", "sources", "store", "continual"]
LAYERS += ["batch", "online", "results", "metadata", "atomic", "errors", "lazy"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_down():
    for path in ROOT.glob("artstream/**/*.py"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(path):
            if name[0] == "artstream" and not layer.startswith("__"):
                assert LAYERS.index(name[1]) >= LAYERS.index(layer), f"{path} imports {'.'.join(name)}"
    assert not [path for path in ROOT.glob("extractors/*.py") if any(name[0] == "artstream" for name in imports(path))]


def test_help_and_info_load_nothing_heavy(tmp_path):
    from making import blobs

    from artstream import Pipeline

    with Pipeline(tmp_path / "s.db") as pipeline:
        list(pipeline.run(blobs(2, 10)[0]))
    code = f"""
import sys, artstream.cli
artstream.cli.parser().format_help()
assert artstream.cli.main(["info", "--state", {str(tmp_path / "s.db")!r}]) == 0
assert not {{"torch", "numba", "sklearn", "numpy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", ["artstream.pipeline", "extractors.decode", __name__])
def test_a_deprecated_call_in_our_code_fails_the_tests(module):
    with pytest.raises(DeprecationWarning):
        warnings.warn_explicit("old", DeprecationWarning, "caller.py", 1, module=module)
