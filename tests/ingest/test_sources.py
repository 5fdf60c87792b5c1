import io
import json
import os
import threading
import time
import tracemalloc
import zipfile

import av
import numpy as np
import pytest
from making import encoded, picture, tar

from artstream import Reader
from artstream.ingest.sources import folders, text
from artstream.ingest.sources.item import Unreadable

PNG = encoded(picture())


def read(path, data=None, **options):
    if data is not None:
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return list(Reader(**options).read(path))


def errors(items):
    return [item.image.reason for item in items if isinstance(item.image, Unreadable)]


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def saved(save, *arguments, **arrays):
    out = io.BytesIO()
    save(out, *arguments, **arrays)
    return out.getvalue()


def video(frames=25, format="mp4"):
    out = io.BytesIO()
    with av.open(out, "w", format) as container:
        stream = container.add_stream("mpeg4", 10, width=48, height=40)
        for i in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(picture("red" if i < 10 else "blue", i))))
        container.mux(stream.encode())
    return out.getvalue()


MEMBERS = {
    "v1.0/a.1.jpg": PNG,
    "v1.0/a.2.JPG": PNG,
    "v1.0/a.json": b"{}",
    "v1.0/._a.1.jpg": b"x",
    "__MACOSX/b.jpg": b"x",
}


def test_a_folder_is_sorted_and_passes_over_the_rest(tmp_path):
    for name in [*MEMBERS, "0.HEIC", ".hidden/c.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "v1.0/loop").symlink_to(tmp_path)
    reader = Reader()
    assert [os.path.relpath(item.id, tmp_path) for item in reader.read(tmp_path)] == ["0.HEIC", *list(MEMBERS)[:2]]
    assert reader.passed_over == 5


@pytest.mark.parametrize("name", ["a.tar", "a.TAR.GZ", "a.tar.bz2", "a.txz", "a.zip"])
def test_archive_ids_hold_the_shard_and_the_full_member(tmp_path, name):
    compression = {"r": "", "Z": "gz", "2": "bz2", "z": "xz"}.get(name[-1])
    items = read(tmp_path / name, zipped(MEMBERS) if compression is None else tar(MEMBERS, f"w:{compression}"))
    assert [(item.id, item.image) for item in items] == [(f"{tmp_path / name}::{m}", PNG) for m in list(MEMBERS)[:2]]


@pytest.mark.parametrize("past", [0, 100, 700])
def test_a_cut_tar_keeps_complete_members_and_reports_the_cut(tmp_path, past):
    first = 512 + -(-len(PNG) // 512) * 512
    items = read(tmp_path / "a.tar", tar(MEMBERS)[: first + past])
    assert [item.image for item in items[:-1]] == [PNG]
    assert "cut short" in errors(items)[0]


def test_a_long_tar_takes_flat_memory(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar({f"{i}.jpg": b"x" for i in range(8000)}))
    items = Reader().read(tmp_path / "a.tar")
    next(items)
    tracemalloc.start()
    count = sum(1 for _ in items)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 7999
    assert peak < 500_000


@pytest.mark.parametrize(
    "listing", ["a.png\nb c.png\n", "\ufeffa.png\r\n\r\nb c.png", "a.png\0b c.png\0", 'a.png \r"b c.png"\r']
)
def test_path_lists_as_people_save_them(tmp_path, listing):
    paths = [tmp_path / "a.png", tmp_path / "b c.png"]
    for path in paths:
        path.touch()
    assert [item.image for item in read(tmp_path / "list.txt", listing)] == list(map(str, paths))


def test_a_listed_accent_finds_its_file_in_either_encoding(tmp_path):
    (tmp_path / "Zo\xeb.png").touch()
    assert os.path.exists(read(tmp_path / "list.txt", "Zoe\u0308.png")[0].image)


@pytest.mark.parametrize(("name", "end"), [("a.txt", "\n"), ("a.jsonl", "\n"), ("a.lst", "\0")])
def test_an_endless_line_is_one_error(tmp_path, name, end):
    items = read(tmp_path / name, f'"a"{end}{"x" * 3 * text.MAX_LINE}{end}"b"{end}')
    assert len(items) == 3
    assert "over the limit" in errors(items)[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", 'path,id,box,Who\na.png,one,"1,2,30,40",Zoë\nb.png,,,\n'),
        ("m.csv", "\ufeffMy pictures;;;\r\n\r\n File Name ;ID;Box;Who\r\na.png;one;1 2 30 40;Zoë\r\n;;;\r\nb.png\r\n"),
        ("m.TSV", "Who\tleft\ttop\tright\tbottom\tid\tPATH\nZoë\t1\t2\t30\t40\tone\ta.png\n\t\t\t\t\t\tb.png"),
        ("m.jsonl", '{"Path": "a.png", "id": "one", "box": [1, 2, 30, 40], "meta": {"Who": "Zoë"}}\r\n\r\n"b.png"'),
    ],
)
def test_manifests_as_people_save_them(tmp_path, name, content):
    first, second = read(tmp_path / name, content)
    assert (first.id, first.image, first.box, first.meta) == (
        "one",
        str(tmp_path / "a.png"),
        (1, 2, 30, 40),
        {"Who": "Zoë"},
    )
    assert (second.id, second.image, second.box) == (None, str(tmp_path / "b.png"), None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "a.png,1\n", "no header"),
        ("m.csv", "path\na.png\n".encode("utf-16"), "UTF-8"),
        ("m.csv", "path,id\na,b.png,1\n", "line 2: 3 cells"),
        ("m.csv", 'path,note\na.png,"open\nb.png,x\n', "line 2"),
        ("m.csv", "path,box\na.png,9 9 1 1\n", "line 2: the box"),
        ("m.jsonl", "{oops\n", "line 1: not one JSON"),
        ("m.jsonl", '{"path": "a", "m": ' + "[" * 600 + "]" * 600 + "}", "too deep"),
        ("m.jsonl", '{"id": [1], "path": "a"}', "an id must"),
        ("m.jsonl", '{"vector": [1, "2"]}', "list of numbers"),
        ("v.npz", saved(np.savez, data=np.ones((2, 2))), "no array called x, only data"),
        ("v.npy", saved(np.save, np.array([{}, {}])), "rows of numbers"),
        ("v.npy", saved(np.save, np.ones((9, 4)))[:-40], "cut short after 7 of 9"),
        ("v.mp4", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n", "video cannot be read"),
    ],
    ids=range(13),
)
def test_bad_input_names_its_cause(tmp_path, name, content, message):
    assert message in errors(read(tmp_path / name, content))[0]


@pytest.mark.parametrize("order", "CF")
def test_arrays(tmp_path, order):
    X = np.arange(12, dtype=">f4").reshape(4, 3).copy(order)
    items = read(tmp_path / "v.npy", saved(np.save, X))
    assert items[3].id == f"{tmp_path / 'v.npy'}::3"
    assert np.array_equal([item.image for item in items], X)
    assert [item.id for item in read(tmp_path / "v.npz", saved(np.savez_compressed, x=X, id=list("abcd")))] == list(
        "abcd"
    )


def test_video_is_sampled_with_timestamps(tmp_path):
    items = read(tmp_path / "v.mp4", video(), fps=2)
    assert [item.meta["time"] for item in items] == [0, 0.5, 1, 1.5, 2]
    assert items[1].id.endswith("v.mp4::0.500")
    assert [item.image.mean(axis=(0, 1)).argmax() for item in items] == [0, 0, 2, 2, 2]
    assert len(read(tmp_path / "v.mp4", fps=0)) == 25


def test_a_video_whose_tags_are_not_utf8_is_read(tmp_path):
    data = video()
    assert b"Lavf" in data
    assert [item.meta["time"] for item in read(tmp_path / "v.mp4", data.replace(b"Lavf", b"L\xe9\xfff"))] == [0, 1, 2]


def test_a_watched_file_is_taken_once_after_it_settles(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_POLL", 0.02)
    monkeypatch.setattr(folders, "_SETTLE", 0.1)
    reader, taken, data = Reader(), [], encoded(picture(), "JPEG")
    thread = threading.Thread(
        target=lambda: taken.extend(os.path.getsize(item.image) for item in reader.watch(tmp_path))
    )
    thread.start()
    for size in (len(data) // 2, len(data)):
        (tmp_path / "a.jpg").write_bytes(data[:size])
        time.sleep(0.5)
    deadline = time.monotonic() + 20
    while not taken and time.monotonic() < deadline:
        time.sleep(0.05)
    reader.stop.set()
    thread.join()
    assert taken == [len(data)]


SEEDS = {
    "a.tar": tar({"long/" * 40 + "a.png": b"abc", "b.png": b"de"})[:4000],
    "a.tgz": tar(MEMBERS, "w:gz"),
    "a.zip": zipped({"a.png": b"abc", "b.png": b"de"}),
    "a.npy": saved(np.save, np.ones((3, 2))),
    "a.npz": saved(np.savez, x=np.ones((2, 2)), id=[1, 2]),
    "a.csv": b'path,id,box\n"a.png",1,"1,2,3,4"\nb.png,2,\n',
    "a.jsonl": (json.dumps({"path": "a", "box": [1, 2, 3, 4], "id": 1}) + '\n{"vector": [1, 2e5]}\n').encode(),
    "a.txt": b"a.png\n~/b.png\n",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SEEDS)
def test_mutated_files_give_items_or_errors_and_never_raise(tmp_path, name):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        data = bytearray(SEEDS[name])
        for _ in range(random.integers(1, 5)):
            at = random.integers(len(data))
            data[at : at + random.integers(3)] = bytes(
                random.choice(list(b'\0\xff\n",[{9-e'), random.integers(3)).tolist()
            )
        items = read(tmp_path / name, bytes(data))
        assert all(isinstance(item.id, str | int | None) for item in items)
        outcomes.add((len(items), len(errors(items))))
    assert len(outcomes) > 1
