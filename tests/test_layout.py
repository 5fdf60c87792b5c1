import ast
import graphlib
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["cli", "replay", "review", "pipeline", "curation", "ingest", "state", "store", "model", "corrections"]
LAYERS += ["refiners", "estimators", "grouping", "numeric"]
LIGHT = {"atomic", "errors", "lazy", "metadata", "results", "settings", "verbs"}


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def import_graph():
    """Each of our modules, with those of ours that it imports anywhere in its text."""
    paths = {
        module_name(path): path for package in ("artstream", "extractors") for path in ROOT.glob(f"{package}/**/*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in names} & paths.keys()
            elif isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names} & paths.keys()
    return graph


def test_imports_point_down():
    for module, imported in import_graph().items():
        package, layer = [*module.split("."), ""][:2]
        others = {name.split(".")[1] for name in imported if name.startswith("artstream.")} - LIGHT
        if package == "extractors":
            assert not any(name.startswith("artstream") for name in imported), module
        elif layer in LIGHT:
            assert not others, module
        elif layer not in ("", "__main__"):
            assert others <= set(LAYERS[LAYERS.index(layer) :]), module
            assert layer != "store" or "model" not in others, module


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(import_graph()).prepare()


def test_tests_mirror_the_layout():
    folders = {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}
    assert folders <= {*LAYERS, "extractors"}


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
