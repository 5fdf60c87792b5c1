from collections import Counter

import numpy as np
import pytest
from making import commonest, picture
from small_state import FIRST, SmallState, X, Y

from artstream import ArtstreamError, Item, Pipeline
from artstream.numeric.grid import to_grid, to_stored
from artstream.pipeline import request


@pytest.mark.parametrize("refiner", ["none", "dcgmm"])
def test_a_merge_holds_for_past_and_future_items_and_keeps_the_name(tmp_path, refiner):
    library = SmallState(tmp_path / "s.db", refiner=refiner)
    a, b = library.ids[:2]
    library.pipeline.name(b, "Both")
    assert library.pipeline.merge(a, "both") == a
    for labels in library.moments():
        assert np.mean((labels == a) == (Y[: len(labels)] < 2)) > 0.99
    assert library.pipeline.resolve(b) == a
    assert {result.name for result in library.pipeline.export() if result.cluster == a} == {"Both"}
    library.pipeline.close()


def test_a_split_holds(tmp_path):
    library = SmallState(tmp_path / "s.db", n_clusters=3)
    joined = commonest(library.ids)
    new = library.pipeline.split(joined)
    for labels in library.moments():
        owners = {commonest(labels[Y[: len(labels)] == kind]) for kind in range(4)}
        assert len(owners) == 4
        assert {new, joined} < owners
    library.pipeline.close()


def test_splitting_one_kind_holds_against_the_model(library):
    new = library.pipeline.split(library.ids[0])
    before = library.labels()
    for labels in library.moments():
        assert np.mean(labels[:403][before == new] == new) > 0.75
        assert np.mean(labels[:403][before == library.ids[0]] == library.ids[0]) > 0.75


def test_a_move_holds_and_takes_lookalikes_only(library):
    item, target = FIRST[0][0], library.ids[1]
    library.pipeline.move(item, target)
    twin = X[item] + np.random.default_rng(0).normal(0, 0.02, 48)
    for labels in library.moments():
        assert labels[item] == next(library.pipeline.predict([twin])).cluster == target
        assert np.mean(labels[Y[: len(labels)] == 0] == library.ids[0]) > 0.9
    assert any(event.kind == "move" and event.examples == [item] for event in library.pipeline.events())


def test_reject_link_and_separate_hold(library):
    twin = library.pipeline.add(X[FIRST[3][0]] + 1e-3, "twin")
    library.pipeline.correct(
        [("reject", FIRST[0][0]), ("link", FIRST[1][0], FIRST[2][0]), ("separate", twin.id, FIRST[3][0])]
    )
    for labels in library.moments():
        assert labels[FIRST[0][0]] not in (library.ids[0], -1)
        assert labels[FIRST[1][0]] == labels[FIRST[2][0]]
        assert labels[403] != labels[FIRST[3][0]]


@pytest.mark.parametrize("refiner", ["none", "dcgmm"])
def test_linking_an_item_with_its_exact_copy_is_harmless(tmp_path, refiner):
    library = SmallState(tmp_path / "s.db", refiner=refiner)
    library.pipeline.add(X[0], "copy")
    library.pipeline.correct([("link", 0, "copy"), ("link", 1, 1), ("link", FIRST[0][1], FIRST[0][2])])
    for labels in library.moments():
        assert labels[0] == labels[403] == library.ids[Y[0]]
    assert library.pipeline.questions(3)
    library.pipeline.close()


@pytest.mark.parametrize("verb", ["move", "separate", "reject"])
def test_items_with_equal_vectors_can_be_parted(library, verb):
    """Other bytes, and so another row, but the same vector: as of two files with the same pixels."""
    first, (home, there, elsewhere, _) = FIRST[0][0], library.ids
    inputs = [Item(first, X[first]), Item("twin", 2 * X[first])]
    assert not library.pipeline.add(inputs[1]).known
    library.pipeline.correct(
        {
            "move": [("move", first, there), ("move", "twin", elsewhere)],
            "separate": [("separate", first, "twin")],
            "reject": [("move", first, home), ("reject", "twin")],
        }[verb]
    )
    for labels in library.moments():
        pipeline, expected = library.pipeline, labels[[first, 403]].tolist()
        assert expected == [there, elsewhere] if verb == "move" else expected[0] != expected[1]
        assert [result.cluster for result in pipeline.predict(inputs)] == expected
        assert [result.cluster for result in pipeline.run(inputs, refine=False)] == expected
        assert [match.cluster for match in pipeline.similar("twin", 2)] == expected
        sizes = {cluster["cluster"]: cluster["size"] for cluster in pipeline.info()["clusters"]}
        assert sizes == Counter(labels[labels >= 0].tolist())


@pytest.mark.parametrize("verb", ["name", "merge", "split", "move", "reject", "link", "separate"])
def test_undo_puts_everything_back(library, verb):
    a, b = library.ids[:2]
    arguments = {"name": (a, "x"), "merge": (a, b), "split": (a,), "move": (FIRST[0][0], b), "reject": (FIRST[0][0],)}
    arguments |= {"link": (FIRST[0][0], FIRST[1][0]), "separate": FIRST[0][:2]}

    def view():
        return [(result.cluster, result.name) for result in library.pipeline.export()]

    before = view()
    getattr(library.pipeline, verb)(*arguments[verb])
    assert view() != before
    library.pipeline.undo()
    assert view() == before
    assert library.pipeline.corrections() == []


def test_refusals_change_nothing(library):
    pipeline, (a, b, c, _), (x, y, z) = library.pipeline, library.ids, FIRST[3][:3]
    pipeline.correct([("name", a, "cats"), ("move", x, a), ("move", y, b), ("merge", b, c)])
    before = list(pipeline.export()), pipeline.corrections()
    refusals = {
        "already called 'cats'": [("name", b, "CATS")],
        rf"2: move {x} to cluster {a}\n  3: move {y}": [("link", x, y)],
        r"2: move.*\n.*3: move.*\n.*5: separate": [("separate", x, y), ("merge", a, b)],
        r"correction 2 of 2.*no item 'nobody'": [("move", z, a), ("reject", "nobody")],
        "no cluster 999": [("move", z, 999)],
        "one line": [("name", a, "a\nb")],
        "takes ITEM ITEM": [("link", x)],
    }
    for message, requests in refusals.items():
        with pytest.raises(ArtstreamError, match=message):
            pipeline.correct(requests)
        assert (list(pipeline.export()), pipeline.corrections()) == before
    pipeline.undo(3)
    pipeline.link(x, y)
    assert library.labels()[y] == a


def test_named_clusters_are_never_merged_by_the_model(library):
    for number, cluster in enumerate(library.ids[:2]):
        library.pipeline.name(cluster, f"kind {number}")
    library.pipeline.refine(granularity=0.25)
    assert [commonest(library.labels()[Y[:403] == kind]) for kind in range(2)] == library.ids[:2]


@pytest.mark.parametrize("learner", ["fuzzy-art", "kmeans"])
@pytest.mark.parametrize("later", [0, 800])
def test_forget_leaves_no_trace_in_the_file(tmp_path, learner, later):
    library = SmallState(tmp_path / "s.db", learner=learner)
    secret = np.random.default_rng(5).normal(size=(1, 48))
    library.pipeline.add(secret[0], "secret-id", {"note": "secret-note"})
    list(library.pipeline.run(Item(i, x) for i, x in enumerate(X[: 403 + later])))
    grid = to_grid(to_stored(secret))
    traces = [b"secret-", to_stored(secret).tobytes(), grid.tobytes(), grid.astype("<i2").tobytes()]

    def found():
        data = b"".join(path.read_bytes() for path in tmp_path.glob("s.db*"))
        return [trace[:16] in data or trace[-16:] in data for trace in traces]

    assert found()[:2] == [True, True]
    library.pipeline.forget("secret-id")
    assert not any(found())
    assert next(library.pipeline.predict(secret)).novelty > 0.9
    assert all(len(labels) >= 403 for labels in library.moments())
    library.pipeline.close()


def test_forgetting_the_only_picture_removes_its_thumbnail_and_earlier_versions(tmp_path, tiny):
    with Pipeline(tmp_path / "s.db", **tiny) as pipeline:
        list(pipeline.run([Item("a", picture("red")), Item("a", picture("blue"))]))
        pipeline.forget("a")
        assert (list(pipeline.export()), pipeline.info()["items"], pipeline.n_clusters) == ([], 0, 0)
        assert b"JFIF" not in (tmp_path / "s.db").read_bytes()
        assert not next(iter(list(pipeline.run([picture("red")])))).known


def test_a_refused_forget_does_not_spoil_the_next(library):
    """After a refusal the model is loaded again, from the snapshot and the vectors after it."""
    pipeline = library.pipeline
    list(pipeline.run((Item(i, X[i]) for i in range(403, 420)), refine=False))
    with pytest.raises(ArtstreamError, match="no item"):
        pipeline.forget("typo")
    pipeline.forget(410)
    assert pipeline.add(X[420], 420).error is None
    pipeline.close()
    pipeline = library.pipeline = Pipeline(library.path)
    before, target = {result.id: result.cluster for result in pipeline.export()}, library.ids[(Y[415] + 1) % 4]
    pipeline.move(415, target)
    assert {result.id: result.cluster for result in pipeline.export()} == before | {415: target}


def test_a_correction_reaches_a_running_writer_and_readers_see_it(library):
    with Pipeline(library.path, read_only=True) as reader:
        request(library.path, {"correct": [["name", library.ids[0], "first"]]})
        assert library.pipeline.add(X[FIRST[0][-1]]).name == "first"
        assert next(reader.predict([X[FIRST[0][-2]]])).name == "first"
        with pytest.raises(ArtstreamError, match="already called"):
            request(library.path, {"correct": [["name", library.ids[1], "first"]]})
        with pytest.raises(ArtstreamError, match="read-only"):
            reader.add(X[0])
