import itertools
import os
import queue
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from making import blobs, encoded, library, picture

from artstream import ArtstreamError, Item, Pipeline, StreamClusterer
from artstream.model import engine
from artstream.replay.metrics import accuracy
from extractors.backbone import Backbone


def clusters(pipeline):
    return {result.id: result.cluster for result in pipeline.export()}


@pytest.fixture
def embedded(monkeypatch):
    """The sizes of the batches that reach a backbone."""
    sizes, embed = [], Backbone.embed
    monkeypatch.setattr(
        Backbone, "embed", lambda self, pixels, **o: sizes.append(len(pixels)) or embed(self, pixels, **o)
    )
    return sizes


def test_a_folder_is_clustered_and_a_rerun_embeds_only_what_is_new(tmp_path, tiny, embedded):
    files = library(tmp_path / "photos")
    with Pipeline(tmp_path / "s.db", **tiny) as pipeline:
        assert [result.id for result in pipeline.run([tmp_path / "photos"])] == list(map(str, files))
        first = clusters(pipeline)
    assert accuracy(np.arange(30) // 10, np.array(list(first.values()))) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photos", "s.db"]
    with Pipeline(tmp_path / "s.db") as pipeline:
        assert {result.id: result.cluster for result in pipeline.run(tmp_path / "photos")} == first
        assert sum(embedded) == 30
        picture("red", 99).save(files[0])
        assert [result.known for result in pipeline.run(tmp_path / "photos")] == [False] + [True] * 29
        assert sum(embedded) == 31
        assert clusters(pipeline)[str(files[0])] == first[str(files[-1])]
        assert sum(cluster["size"] for cluster in pipeline.info()["clusters"]) == 30


def test_bad_files_get_a_line_affect_no_other_and_are_retried(tmp_path, tiny):
    files = library(tmp_path / "photos", 4)
    bad = {
        tmp_path / "empty.jpg": b"",
        tmp_path / "text.jpg": b"text",
        tmp_path / "half.jpg": encoded(picture(), "JPEG")[:900],
    }
    for path, data in bad.items():
        path.write_bytes(data)
    os.mkfifo(tmp_path / "pipe.jpg")
    inputs = [files[0], *bad, tmp_path / "gone.jpg", tmp_path / "pipe.jpg", *files[1:]]
    with Pipeline(**tiny) as mixed, Pipeline(**tiny) as clean:
        results = list(mixed.run(inputs))
        list(clean.run(files))
        assert [result.id for result in results] == list(map(str, inputs))
        assert [result.error is not None for result in results] == [path not in files for path in inputs]
        assert clusters(mixed) == clusters(clean)
        picture().save(tmp_path / "half.jpg")
        assert mixed.add(tmp_path / "half.jpg").error is None
        assert len(mixed.failures()) == 4


def test_a_moved_library_keeps_its_clusters_and_a_copy_gets_its_own_line(tmp_path, tiny, embedded):
    library(tmp_path / "old")
    shutil.copy(tmp_path / "old/red/00.png", tmp_path / "old/red/copy.png")
    with Pipeline(**tiny) as pipeline:
        list(pipeline.run(tmp_path / "old"))
        pipeline.name(clusters(pipeline)[str(tmp_path / "old/red/00.png")], "reds")
        before = clusters(pipeline)
        (tmp_path / "old").rename(tmp_path / "new")
        assert [result.name for result in pipeline.run(tmp_path / "new")] == [None] * 20 + ["reds"] * 11
        assert clusters(pipeline) == {id.replace("/old/", "/new/"): cluster for id, cluster in before.items()}
        assert sum(embedded) == 30


def test_copies_in_different_batches_are_embedded_once(tiny, embedded):
    pictures = [encoded(picture(seed=i % 21)) for i in range(200)]
    with Pipeline(**tiny) as pipeline:
        assert sum(not result.known for result in pipeline.run(pictures)) == 21
    assert sum(embedded) == 21


def test_one_relative_path_from_two_folders_is_two_items(tmp_path, tiny, monkeypatch):
    with Pipeline(**tiny) as pipeline:
        for colour in ("red", "blue"):
            (tmp_path / colour).mkdir()
            monkeypatch.chdir(tmp_path / colour)
            picture(colour).save("a.png")
            pipeline.add("a.png")
        assert list(clusters(pipeline)) == [str(tmp_path / colour / "a.png") for colour in ("red", "blue")]


def test_every_form_of_a_picture_gives_one_vector(tiny):
    image = picture()
    array = np.asarray(image)
    tensor = torch.tensor(array).permute(2, 0, 1)
    forms = [
        image,
        encoded(image),
        array,
        array / 255,
        tensor,
        tensor / 255,
        (image, np.int64(3)),
        Item(7, image, {"a": 1}),
    ]
    with Pipeline(**tiny) as pipeline:
        vectors = [vector for _, vector in pipeline.embed(forms)]
        assert np.allclose(vectors, vectors[0], atol=0.01)
        results = list(pipeline.run([*forms, None, np.zeros((2, 2, 2, 2, 2))]))
        assert [(result.id == 7, result.meta) for result in results[6:8]] == [(False, {"label": 3}), (True, {"a": 1})]
        assert [bool(result.error) for result in results] == [False] * 8 + [True] * 2
        assert all(thumbnail.startswith(b"\xff\xd8") for _, thumbnail in pipeline.pictures())


def test_torch_datasets_and_loaders(tiny):
    data = torch.utils.data.TensorDataset(torch.rand(5, 3, 20, 20), torch.arange(5))
    with Pipeline(**tiny) as pipeline:
        direct, loaded = list(pipeline.run(data)), list(pipeline.run(torch.utils.data.DataLoader(data, 2)))
    assert [result.meta["label"] for result in loaded] == list(range(5))
    assert [result.id for result in loaded] == [result.id for result in direct]


def test_a_source_may_reuse_its_buffer(tiny):
    def camera(frame):
        for seed in range(40):
            frame[:] = np.asarray(picture(seed=seed))
            yield frame

    with Pipeline(**tiny) as pipeline:
        assert len({result.id for result in pipeline.run(camera(np.zeros((40, 48, 3), np.uint8)))}) == 40


def test_what_has_arrived_is_answered_while_the_input_waits(tiny):
    inbox = queue.Queue()
    with Pipeline(**tiny) as pipeline:
        results = pipeline.run(iter(inbox.get, None))
        for i in range(3):
            inbox.put(Item(i, picture(seed=i)))
            assert next(results).id == i
        inbox.put(None)
        assert list(results) == []


def test_an_endless_input_is_read_only_a_little_ahead():
    counter, random = itertools.count(), np.random.default_rng(0)
    with Pipeline(refiner="none") as pipeline:
        assert next(pipeline.run(random.random(4) for _ in counter)).error is None
    assert next(counter) < 10_000


def test_a_failing_source_loses_nothing_before_it():
    def source():
        yield from blobs(2, 5)[0]
        raise ConnectionError

    with Pipeline() as pipeline:
        with pytest.raises(ConnectionError):
            list(pipeline.run(source()))
        assert len(clusters(pipeline)) == 10


def test_bad_metadata_boxes_and_ids_are_their_own_items_errors():
    class Unprintable:
        def __str__(self):
            raise RuntimeError("no text")

    cyclic, deep = {}, []
    cyclic["a"] = cyclic["b"] = [cyclic]
    for _ in range(5000):
        deep = [deep]
    X, odd = blobs(2, 10)[0], [cyclic, {"deep": deep}, "text", 7, {"n": 10**5000}, {"object": Unprintable()}]
    bad = [Item(f"bad-{i}", X[2], meta) for i, meta in enumerate(odd)]
    bad += [Item("box", picture(), box=(1, 2)), Item(None, "a.png", box="abcd"), Item(10**5000, X[2])]
    with Pipeline() as pipeline:
        results = list(pipeline.run([Item(0, X[0], {1: "a", "1": np.float32(2)}), *bad, Item(1, X[1])]))
        assert [bool(result.error) for result in results] == [False, *[True] * len(bad), False]
        assert "contains itself" in pipeline.add(X[3], meta=cyclic).error
        assert [result.meta for result in pipeline.export()] == [{"input_1": "a", "1": 2.0}, None]


def test_equals_the_estimator_across_restarts_and_bad_vectors(tmp_path):
    X, _ = blobs(5, 200, noise=0.12, shuffle=False)
    lines = []
    for part in np.array_split(X, 7):
        with Pipeline(tmp_path / "s.db", refiner="none", memory=300) as pipeline:
            bad = [np.zeros(48), np.full(48, np.nan), np.full(48, np.inf), np.ones(5)]
            results = list(pipeline.run([part[0], *bad, *part[1:]], refine=False))
            lines += [result for result in results if result.error is None]
    model = StreamClusterer(refiner="none", memory=300).partial_fit(X)
    assert [-1 if result.cluster is None else result.cluster for result in lines] == model.labels_.tolist()
    with Pipeline(tmp_path / "s.db") as pipeline:
        assert pipeline.refine()
        assert not pipeline.refine()
        assert [-1 if c is None else c for c in clusters(pipeline).values()] == model.refine().predict(X).tolist()


def test_events_reach_the_callback_once_with_example_items():
    X, y = blobs(3, 120, shuffle=False)
    events = []
    with Pipeline(on_event=events.append, refiner="none") as pipeline:
        list(pipeline.run(Item(i, x) for i, x in enumerate(X)))
        assert events == pipeline.events()
    assert {tuple(set(y[event.examples])) for event in events if event.kind == "appear"} == {(0,), (1,), (2,)}


def test_add_is_safe_from_threads(tmp_path):
    X, y = blobs()
    with Pipeline(tmp_path / "s.db", refiner="none") as pipeline, ThreadPoolExecutor(4) as pool:
        assert [result.id for result in pool.map(pipeline.add, X, range(400))] == list(range(400))
        pipeline.refine()
        found = clusters(pipeline)
        assert accuracy(y, np.array([found[i] or 0 for i in range(400)])) > 0.98


def test_background_regrouping_does_not_hold_up_answers(monkeypatch):
    X, y = blobs(3, 200)
    gate, regroup = threading.Event(), engine.regroup
    with Pipeline(background=True, refiner="none") as pipeline:
        monkeypatch.setattr(engine, "regroup", lambda task: gate.wait(60) and regroup(task))
        assert all(pipeline.add(x).cluster is None for x in X[:100])
        gate.set()
        fresh = (x + np.float32(1e-3 * turn) for turn in range(1, 200) for x in X)
        assert any(pipeline.add(x).cluster is not None for x in fresh)
        pipeline.refine()
        assert accuracy(y, np.array([result.cluster or 0 for result in pipeline.predict(X)])) > 0.9


def test_other_vectors_and_other_backbones_are_refused_by_name(tmp_path, tiny):
    with Pipeline(tmp_path / "p.db", **tiny) as pipeline:
        pipeline.add(picture())
    with Pipeline(tmp_path / "v.db") as pipeline:
        pipeline.add(np.ones(64))
    before = [path.read_bytes() for path in sorted(tmp_path.glob("*.db"))]
    with pytest.raises(ArtstreamError, match=r"test_vit at 32 px.*resnet18"):
        Pipeline(tmp_path / "p.db", backbone="resnet18")
    with pytest.raises(ArtstreamError, match=r"32 px.*48 px"):
        Pipeline(tmp_path / "p.db", size=48)
    with Pipeline(tmp_path / "p.db") as pipeline, pytest.raises(ArtstreamError, match=r"test_vit.*ready-made"):
        pipeline.add(np.ones(64))
    with Pipeline(tmp_path / "v.db") as pipeline, pytest.raises(ArtstreamError, match=r"width 64.*width 10"):
        list(pipeline.run(np.eye(10)))
    assert before == [path.read_bytes() for path in sorted(tmp_path.glob("*.db"))]


def test_similar_is_an_exact_search():
    X = np.random.default_rng(0).normal(size=(300, 16))
    with Pipeline(refiner="none") as pipeline:
        assert pipeline.similar(X[0]) == []
        list(pipeline.run((Item(i, x) for i, x in enumerate(X)), refine=False))
        nearest = np.argsort(-X @ X[7] / np.linalg.norm(X, axis=1))[:5].tolist()
        assert [match.id for match in pipeline.similar(X[7], 5)] == nearest
        assert pipeline.similar(7, 5) == pipeline.similar(X[7], 5)
        with pytest.raises(ArtstreamError, match="width"):
            pipeline.similar(X[7, :5])
