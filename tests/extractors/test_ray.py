"""On a real head and a separate worker node, both on loopback, with usage reporting and the dashboard off."""

import json
import ntpath
import os
import posixpath
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from making import COLOURS, library, picture

from extractors.ray_cluster import private_environment

pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")  # Ray brings it


@contextmanager
def started(*command, **options):
    """A process in a group of its own, all of which ends with the block."""
    with subprocess.Popen(
        [sys.executable, *map(str, command)], start_new_session=True, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*(parent := psutil.Process(process.pid)).children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)


NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
cluster.add_node(num_cpus=0, include_dashboard=False)
worker = cluster.add_node(num_cpus=1)
print(cluster.address, flush=True)
for _ in sys.stdin:  # replace the worker node, without warning
    cluster.remove_node(worker, allow_graceful=False)
    worker = cluster.add_node(num_cpus=1)
"""


def ask(processes, question):
    """Ray starts and ends helper processes all the time."""
    for process in processes:
        with suppress(psutil.Error):
            yield process, getattr(process, question)()


def lines_of(process, paths):
    process.stdin.write("".join(f"{path}\n" for path in paths))
    process.stdin.flush()
    return [json.loads(process.stdout.readline()) for _ in paths]


def test_a_cluster_gives_the_local_result_even_if_workers_die(cli, tmp_path, tiny_flags):
    files = library(tmp_path / "photos", 40)
    picture(size=(3000, 2000)).save(files[0], compress_level=1)  # so that the first batch is the slowest
    files[5].write_text("no picture")
    options = {"env": os.environ | private_environment(tmp_path), "stdin": PIPE, "stdout": PIPE}
    with ExitStack() as stack:
        nodes = stack.enter_context(started("-c", NODES, **options))
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        command = ["-m", "artstream", "cluster", "-", "--refiner=none", "--ray", address, *tiny_flags]
        driver = stack.enter_context(started(*command, **options))
        lines = lines_of(driver, files[:50])
        [actor] = [
            p for p, words in ask(psutil.Process(nodes.pid).children(True), "cmdline") if "_Worker" in str(words)
        ]
        actor.kill()
        lines += lines_of(driver, files[50:80])
        print(file=nodes.stdin, flush=True)
        lines += lines_of(driver, files[80:])
        assert (driver.communicate(timeout=200)[0], driver.returncode) == ("", 0)
    local = cli("cluster", "photos", "--refiner=none", "--state=local.db", *tiny_flags).lines
    assert [(line["id"], line.get("error")) for line in lines] == [(line["id"], line.get("error")) for line in local]
    remote, local = (cli("embed", *files[6:], "--state", state).lines for state in ("artstream.db", "local.db"))
    assert np.allclose([line["vector"] for line in remote], [line["vector"] for line in local], atol=0.01)
    assert len(cli("export").lines) == 119
    cli("report")
    assert Path("artstream-report.html").read_text().count("data:image/jpeg") > 6 * len(COLOURS)


def test_a_local_cluster_listens_on_loopback_alone_and_ends_with_the_run(tmp_path, tiny_flags):
    files = library(tmp_path, 2)
    command = ["-m", "artstream", "embed", "-", "--quiet", "--ray=local", *tiny_flags]
    with started(*command, cwd=tmp_path, stdin=PIPE, stdout=PIPE) as driver:
        assert all("vector" in line for line in lines_of(driver, files))
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        listening = {c.laddr.ip for _, own in ask(family, "net_connections") for c in own if c.status == "LISTEN"}
        assert set() < listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        assert (driver.communicate(timeout=200)[0], driver.returncode) == ("", 0)
    assert {status for _, status in ask(psutil.wait_procs(family, timeout=30)[1], "status")} <= {psutil.STATUS_ZOMBIE}


HOST = """
import json, os, signal, sys
import ray
from ray._private.runtime_env import uv_runtime_env_hook
from extractors import BackboneError, BackboneSpec
from extractors.remote import RayEmbedder

class Crash:
    def __reduce__(self):
        return os._exit, (1,)

uv_runtime_env_hook._get_uv_run_cmdline = lambda: ["uv", "run", "host.py"]
stops = []
signal.signal(signal.SIGTERM, lambda *_: stops.append(ray.is_initialized()))
embedder = RayEmbedder(BackboneSpec("test_vit", 32, weights=sys.argv[1]), "cpu", "local")
signal.raise_signal(signal.SIGTERM)
environment = dict(ray.get_runtime_context().runtime_env)
try:
    embedder.finish([embedder.prepare(Crash(), None)], thumbnails=False, in_lane=True)
except BackboneError as error:
    message = str(error)
embedder.close()
signal.raise_signal(signal.SIGTERM)
print(json.dumps([stops, environment, message]))
"""


def test_a_host_keeps_its_signal_and_its_files_and_hears_of_a_batch_that_crashes(tmp_path, tiny):
    with started("-c", HOST, tiny["weights"], cwd=tmp_path, stdout=PIPE) as host:
        stops, environment, message = json.loads(host.communicate(timeout=250)[0].splitlines()[-1])
    assert stops == [True, False]
    assert set(environment) == {"env_vars"}  # under uv it would hold working_dir, which is uploaded
    assert "crashed its worker 3 times" in message


@pytest.mark.parametrize("paths", [posixpath, ntpath])
def test_the_file_that_stops_cloud_probes_is_found_on_every_system(tmp_path, monkeypatch, paths):
    monkeypatch.setenv("USERPROFILE", "elsewhere")
    for name, value in private_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert Path(paths.expanduser("~/ray_bootstrap_config.yaml")).is_file()
