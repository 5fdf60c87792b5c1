import csv
import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from making import blobs, encoded, library, picture, tar

from artstream.cli import main

ODD = ["a,b", 'q"uote', "é😀#", "new\nline", os.fsdecode(b"\xff"), "=1+1", "<b>&"]


@pytest.fixture
def vectors(cli):
    X, y = blobs(3, 40)
    np.savez("v.npz", x=X, id=[f"item{i}" for i in range(120)])
    cli("cluster", "v.npz", "--events", "events.jsonl")
    return y


def test_cluster_predict_embed_export_and_info(cli, tmp_path, tiny_flags):
    files = list(map(str, library(tmp_path / "photos")))
    (tmp_path / "photos/notes.txt").touch()
    run = cli("cluster", "photos", "missing.jpg", *tiny_flags)
    assert [line["id"] for line in run.lines[:-1]] == files
    assert [set(line) for line in run.lines[-2:]] == [{"id", "cluster", "confidence", "novelty"}, {"id", "error"}]
    assert all(0 <= line[score] <= 1 for line in run.lines[:-1] for score in ("confidence", "novelty"))
    assert "30 new, 1 failed, 1 passed over. 3 clusters" in run.err
    exported, state = cli("export").lines, Path("artstream.db").read_bytes()
    assert [line["cluster"] for line in cli("predict", "photos").lines] == [line["cluster"] for line in exported]
    printed = cli("embed", "photos").lines
    for _ in range(2):
        cli("embed", "missing.jpg", "photos", "--output", "out.npz")
    assert np.load("out.npz")["id"].tolist() == files
    assert np.allclose(np.load("out.npz")["x"], [line["vector"] for line in printed], atol=1e-6)
    assert Path("artstream.db").read_bytes() == state
    assert [cluster["size"] for cluster in cli("info", "--json").lines[0]["clusters"]] == [10, 10, 10]
    assert "test_vit at 32 px" in cli("info").out
    assert len(cli("export", "--errors").lines) == 31


def test_exit_codes(cli, tmp_path):
    assert "no state at" in cli("export", status=1).err
    assert "every item failed" in cli("cluster", "missing.jpg", status=1).err
    (tmp_path / "empty").mkdir()
    assert cli("cluster", "empty").out == cli("export").out == cli("ask").out == ""
    assert "0 clusters" in cli("info").out
    with pytest.raises(SystemExit, match="2"):
        main(["cluster", "--clusters", "none"])


def test_odd_names_survive_json_csv_and_links(cli, tmp_path, tiny_flags):
    (tmp_path / "photos").mkdir()
    paths = sorted(str(tmp_path / "photos" / f"{name}.png") for name in ODD)
    for seed, path in enumerate(paths):
        picture(seed=seed).save(path)
    Path("a.tar").write_bytes(tar({"../../x.png": encoded(picture("blue"))}))
    cli("cluster", "photos", "a.tar", *tiny_flags)
    lines = cli("export").lines
    assert [line["id"] for line in lines[:-1]] == paths
    cli("correct", "name", lines[0]["cluster"], "../../up/..")
    cli("export", "-o", "out.CSV")
    with open("out.CSV", newline="", errors="surrogateescape") as file:
        assert [row["id"] for row in csv.DictReader(file)][:-1] == paths
    before = set(tmp_path.iterdir())
    cli("export", "--format", "links", "-o", "photos/sorted")
    made = list(Path("photos/sorted").glob("*/*"))
    assert sorted(os.readlink(path) for path in made if path.is_symlink()) == paths
    assert len(made) == 8
    assert set(tmp_path.iterdir()) == before
    assert len(cli("cluster", "photos").lines) == 7


FORMULAS = ["=SUM(A1)", "+1+1", "-2+3", "-x", "@x", " =1", "\t1", "-1;=1"]
INNER_FORMULAS = {"a;=1": "a;'=1", "a;-cmd|x!A0": "a;'-cmd|x!A0", "a\n@SUM(1)": "a\n'@SUM(1)", "-1;=1": "-1;'=1"}
HARMLESS = ["-122.4", "+7", "-1,5", "-1e-3", "x; -y", "x;-1;-2", "to do:\n- this (soon)\n- that!", "a=b"]


def test_csv_cells_cannot_become_formulas_and_other_text_is_unchanged(cli):
    texts = [*FORMULAS, *INNER_FORMULAS.keys() - FORMULAS, *HARMLESS]
    records = [{"id": text, "vector": [1, i], "=key": text, "n": -1} for i, text in enumerate(texts)]
    Path("v.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert [line["=key"] for line in cli("cluster", "v.jsonl").lines] == texts
    rows = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").out)))
    safe = ["'" * (text in FORMULAS) + INNER_FORMULAS.get(text, text) for text in texts]
    assert [(row["id"], row["'=key"], row["n"]) for row in rows] == [(text, text, "-1") for text in safe]


def test_no_metadata_field_is_lost_to_another_of_the_same_name(cli):
    records = [
        {"x": [1, 0], "cluster": "a", "input_cluster": "b", "vector": "c", "k": "d", "meta": {"k": "e"}},
        {"x": [0, 1], "cluster": "f"},
    ]
    Path("v.jsonl").write_text("\n".join(map(json.dumps, records)))
    first = {"input_input_cluster": "a", "input_cluster": "b", "k": "d", "input_k": "e"}
    for lines in (cli("cluster", "v.jsonl").lines, cli("predict", "v.jsonl").lines, cli("export").lines):
        assert lines[0].items() >= (first | {"vector": "c"}).items()
        assert lines[1]["input_cluster"] == "f"
    assert cli("embed", "v.jsonl").lines[0].items() >= (first | {"input_vector": "c"}).items()
    rows = list(csv.DictReader(io.StringIO(cli("export", "--format", "csv").out)))
    assert rows[0].items() >= first.items()
    assert (rows[1]["input_input_cluster"], rows[1]["input_cluster"]) == ("f", "")


def test_items_that_replace_others_are_counted_and_marked(cli):
    X = blobs(2, 100)[0]
    for name, part in (("a.npz", X[:100]), ("b.npz", X[100:])):
        np.savez(name, x=part, id=np.arange(100))
    run = cli("cluster", "a.npz", "b.npz")
    assert "100 new, 100 replaced." in run.err
    assert "same id and other content, such as 0, 1, 2." in run.err
    assert [line.get("replaced") for line in run.lines] == [None] * 100 + [True] * 100
    assert "0 new, 100 already known." in cli("cluster", "b.npz").err
    assert "0 new, 100 replaced." in cli("cluster", "a.npz").err


def test_an_events_file_that_cannot_be_written_loses_no_result(cli):
    np.save("x.npy", blobs(3, 40)[0])
    run = cli("cluster", "x.npy", "--events", "/dev/full", status=1)
    assert "Cannot write to /dev/full: No space" in run.err
    assert len(run.lines) == len(cli("export").lines) > 0
    assert "state in use" in cli("cluster", "x.npy", "--events", "artstream.db", status=1).err
    assert len(cli("export").lines) == len(run.lines)


def test_outputs_never_replace_a_users_file(cli, vectors):
    Path("mine").mkdir()
    Path("mine/keep.txt").write_text("mine")
    cli("export", "-o", "mine/keep.txt", status=1)
    cli("export", "-o", "artstream.db", status=1)
    cli("export", "--format", "links", "-o", "mine", status=1)
    cli("embed", "v.npz", "-o", "v.npz", status=1)
    cli("embed", "v.npz", "-o", "artstream.db", status=1)
    assert Path("mine/keep.txt").read_text() == "mine"
    assert len(cli("export").lines) == 120


def test_events_refine_and_ask(cli, vectors):
    assert cli("events").out == Path("events.jsonl").read_text() != ""
    assert "nothing had changed" in cli("refine").err
    assert "6 clusters" in cli("refine", "--granularity", "2").err
    assert cli("events").lines[-1]["event"] == "split"
    questions = cli("ask", "-n", "5").lines
    for question in questions[:4]:
        question["verb"] = "same" if vectors[int(question["a"][4:])] == vectors[int(question["b"][4:])] else "different"
    Path("answers").write_text("\n".join(map(json.dumps, questions)))
    assert len(cli("correct", "--file", "answers").lines) == len(cli("correct", "list").lines) == 4


@pytest.mark.parametrize(
    "table",
    [
        "verb,a,b\nlink,item0,item1\nname,{c},Red things\n",
        "Fixes\r\n\r\nVerb;Item;Other;Cluster;Name\r\nLINK;item0;item1;;\r\n;;;;\r\nName;;;{c};Red things",
    ],
)
def test_corrections_in_bulk(cli, vectors, table):
    cluster = cli("export").lines[5]["cluster"]
    Path("fixes.csv").write_text(table.format(c=cluster))
    cli("correct", "--file", "fixes.csv")
    lines = cli("export").lines
    assert lines[0]["cluster"] == lines[1]["cluster"]
    assert lines[5]["name"] == "Red things"
    cli("correct", "link", "item1", "item2")
    assert "1: link item0 with item1" in cli("correct", "separate", "item2", "item0", status=1).err
    cli("correct", "undo")
    Path("bad.csv").write_text("verb,a,b\nreject,item7\nlnik,item1,item2\n")
    assert "line 3: 'lnik'" in cli("correct", "--file", "bad.csv", status=1).err
    assert cli("export").lines == lines


def test_demo(cli, tiny_flags):
    out = cli("demo", "--per-class", "8", *tiny_flags).out
    assert "cluster 0 appears" in out
    assert 0.1 <= float(out.split()[-1]) <= 1
    assert "80 items in" in Path("artstream-demo.html").read_text()


def test_similar(cli, tmp_path, tiny_flags):
    files = library(tmp_path / "photos", 6)
    cli("cluster", "photos", *tiny_flags)
    picture("green", 99).save("new.png")
    lines = cli("similar", "new.png", "-n", "7").lines
    assert ["/green/" in line["id"] for line in lines] == [True] * 6 + [False]
    assert sorted(lines, key=lambda line: -line["similarity"]) == lines
    files[0].unlink()
    assert cli("similar", files[0]).lines[0]["similarity"] == 1
    assert "several" in cli("similar", "photos", status=1).err
    assert "no file and no item" in cli("similar", "gone.png", status=1).err
    assert len(cli("export").lines) == 18


def test_ray_says_what_it_needs(cli, monkeypatch):
    assert "HOST:PORT" in cli("embed", "a.png", "--ray=ray://127.0.0.1:1", status=1).err
    monkeypatch.setitem(sys.modules, "ray", None)  # as if it were not installed
    message = cli("embed", "a.png", "--ray=local", status=1).err
    assert 'pip install ".[ray]"' in message
    assert ("Python 3.14" in message) == (sys.version_info >= (3, 15))
