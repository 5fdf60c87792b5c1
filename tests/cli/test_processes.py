"""What only a real process shows: pipes, signals, crashes and a full disk."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import numpy as np
import pytest
from making import blobs, encoded, picture, tar

X = blobs(6, 500, noise=0.12)[0]
LINES = [json.dumps({"id": i, "vector": x.tolist()}).encode() + b"\n" for i, x in enumerate(X)]
CLUSTER = ["cluster", "--refiner=none", "--memory=512", "--quiet"]


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "artstream", *arguments], stdin=PIPE, stdout=PIPE, stderr=PIPE, **options
    )


def send(process, lines):
    """Feed lines one by one, and read each answer while the input stays open."""
    for line in lines:
        process.stdin.write(line)
        process.stdin.flush()
        yield json.loads(process.stdout.readline())


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_whatever_was_printed_survives_a_signal(cli, sign, status):
    with start(
        *CLUSTER, "--format=jsonl", "-", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        printed = [line["id"] for line in send(process, LINES[:70])]
        assert "Another artstream" in cli("cluster", "x.npy", status=1).err
        cli("correct", "name", cli("export").lines[0]["cluster"], "first")
        assert next(send(process, LINES[:1]))["name"] == "first"
        process.send_signal(sign)
        assert process.wait(60) == status
        assert b"Traceback" not in process.stderr.read()
    assert [line["id"] for line in cli("export").lines] == printed


def test_a_closed_pipe_ends_quietly(cli):
    with start(*CLUSTER, "--format=jsonl", "-") as process:
        next(send(process, LINES))
        process.stdout.close()
        process.stdin.write(LINES[1])
        process.stdin.flush()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    assert len(cli("export").lines) == 2


def test_embed_finishes_its_file_after_the_reader_has_left(cli):
    cli("embed", "--format=jsonl", os.devnull, "-o", "out.npz")
    os.chmod("out.npz", 0o640)
    with start("embed", "--format=jsonl", "-", "-o", "out.npz") as process:
        next(send(process, LINES))
        process.stdout.close()
        process.stderr.close()
        process.stdin.writelines(LINES[1:])
        process.stdin.close()
        assert process.wait(60) == 0
    assert np.load("out.npz")["id"].tolist() == list(range(len(LINES)))
    assert (os.listdir(), os.stat("out.npz").st_mode & 0o777) == (["out.npz"], 0o640)


def test_an_embed_that_is_stopped_keeps_its_rows_under_another_name(cli):
    for name in ("out.partial.npz", "out.partial-2.npz"):
        with start("embed", "--format=jsonl", "-", "-o", "out.npz") as process:
            printed = [line["id"] for line in send(process, LINES[:5])]
            process.terminate()
            assert process.wait(60) == 143
            assert f"5 vectors so far in {name}" in process.stderr.read().decode()
        assert np.load(name)["id"].tolist() == printed
    assert not os.path.exists("out.npz")


def test_a_command_whose_state_is_renamed_fails_and_points_to_it(cli, tmp_path):
    with start(*CLUSTER, "--format=jsonl", "-") as process:
        printed = [line["id"] for line in send(process, LINES[:20])]
        os.rename("artstream.db", "kept.db")
        out, err = process.communicate(LINES[20])
    assert (process.returncode, out) == (1, b"")
    assert f"Everything that was answered is in {tmp_path / 'kept.db'}." in err.decode()
    assert [line["id"] for line in cli("export", "--state=kept.db").lines] == printed
    assert os.listdir() == ["kept.db"]


def test_naming_the_state_as_an_input_loses_nothing_in_a_later_kill(cli):
    with start(*CLUSTER, "--format=jsonl", "artstream.db", "artstream.db-shm", "-") as process:
        assert all("state in use" in json.loads(process.stdout.readline())["error"] for _ in range(2))
        printed = [line["id"] for line in send(process, LINES[:20])]
        cli("info")
        printed += [line["id"] for line in send(process, LINES[20:40])]
        process.kill()
    assert [line["id"] for line in cli("export").lines] == printed


def test_kills_at_any_moment_change_nothing(cli):
    np.save("x.npy", X)
    began = time.monotonic()
    with start(*CLUSTER, "x.npy", "--state=whole.db") as process:
        process.communicate()
    whole = time.monotonic() - began
    for share in np.random.default_rng(0).uniform(0.3, 0.9, 6):
        with start(*CLUSTER, "x.npy") as process:
            try:
                process.communicate(timeout=whole * share)
            except subprocess.TimeoutExpired:
                process.kill()
    cli(*CLUSTER, "x.npy")
    assert cli("export").lines == cli("export", "--state=whole.db").lines
    assert cli("events").lines == cli("events", "--state=whole.db").lines


def test_a_full_disk_is_a_sentence_and_the_run_can_be_finished(cli):
    np.save("x.npy", X)
    cli(*CLUSTER, "x.npy", "--state=whole.db")
    with start(
        *CLUSTER, "x.npy", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000,) * 2)
    ) as process:
        out, err = process.communicate()
    assert process.returncode == 1
    assert len(err.splitlines()) == 1
    assert b"disk full" in err
    assert len(cli("export").lines) == len(out.splitlines())
    cli(*CLUSTER, "x.npy")
    assert cli("export").lines == cli("export", "--state=whole.db").lines


@pytest.mark.parametrize("format", ["paths", "tar", "video"])
def test_pictures_on_standard_input(cli, tmp_path, tiny_flags, format):
    picture().save("a b.png")
    data = {
        "paths": b"a b.png\r\n" * 2,
        "tar": tar({f"{i}.png": encoded(picture(seed=i)) for i in range(2)}, "w:gz"),
        "video": b"".join(encoded(picture(seed=i), "JPEG") for i in range(30)),
    }
    with start(*CLUSTER, *tiny_flags, "-", *[f"--format={format}"] * (format != "paths")) as process:
        out, err = process.communicate(data[format])
    lines = list(map(json.loads, out.splitlines()))
    assert (len(lines), err) == (2, b"")
    assert lines[1]["id"].endswith({"paths": str(tmp_path / "a b.png"), "tar": "::1.png", "video": "::1.000"}[format])
    assert "error" not in lines[1]
