"""Corrections that meet each other, or outlive a change to their items."""

import numpy as np
import pytest
from making import blobs, picture
from small_state import FIRST, SmallState, X, Y

from artstream import ArtstreamError, Contradiction, Item, Pipeline


def verbs(pipeline):
    return [entry["correction"].split()[0] for entry in pipeline.corrections()]


@pytest.mark.parametrize("refined_between", [False, True])
def test_an_undone_merge_parts_again_though_the_result_was_named(library, refined_between):
    pipeline, (a, b, *_) = library.pipeline, library.ids
    before = library.labels()
    pipeline.merge(a, b)
    pipeline.name(a, "both")
    if refined_between:
        library.add(range(403, 700))
    pipeline.undo(1)
    for labels in library.moments():
        assert np.array_equal(labels[:403], before)
    assert library.pipeline.resolve(b) == b


@pytest.mark.parametrize("refined_between", [False, True])
def test_a_cluster_that_was_emptied_comes_back(library, refined_between):
    pipeline, (a, b, *_) = library.pipeline, library.ids
    pipeline.name(a, "first")
    before = list(pipeline.export())
    members = [result.id for result in before if result.cluster == a]
    for item in members:
        pipeline.move(item, b)
    assert a not in library.labels()
    assert a not in [cluster["cluster"] for cluster in pipeline.info()["clusters"]]
    if refined_between:
        pipeline.refine()
    for _ in members:
        pipeline.undo()
    assert [(r.cluster, r.name) for r in pipeline.export()] == [(r.cluster, r.name) for r in before]


def test_a_later_word_on_an_item_replaces_the_earlier_and_an_undo_restores_it(library):
    pipeline, item, (home, b, c, _) = library.pipeline, FIRST[0][0], library.ids
    pipeline.reject(item)
    for cluster in (home, b, c):
        pipeline.move(item, cluster)
        assert (library.labels()[item], verbs(pipeline)) == (cluster, ["move"])
    pipeline.reject(item)
    assert library.labels()[item] != c
    assert verbs(pipeline) == ["reject"]
    for cluster in (c, b, home):
        pipeline.undo()
        assert library.labels()[item] == cluster


def test_a_later_word_on_a_pair_replaces_the_earlier_but_a_chain_is_refused(library):
    pipeline, (x, y, z) = library.pipeline, FIRST[0][:3]
    pipeline.correct([("separate", x, y), ("link", y, x), ("link", y, z)])
    assert verbs(pipeline) == ["link", "link"]
    with pytest.raises(Contradiction, match=r"2: link.*\n  3: link"):
        pipeline.separate(x, z)


def test_a_merged_cluster_splits_into_its_sides(library):
    pipeline, (a, b, *_) = library.pipeline, library.ids
    before = library.labels()
    part = pipeline.split(pipeline.merge(a, b))
    for labels in library.moments():
        assert np.array_equal(labels[:403], np.where(before == b, part, before))
    assert verbs(library.pipeline) == ["split"]


def test_two_halves_merge_again(library):
    before, whole = library.labels(), library.ids[0]
    part = library.pipeline.split(whole)
    library.pipeline.merge(whole, part)
    for labels in library.moments():
        assert np.array_equal(labels[:403], before)
    assert (verbs(library.pipeline), library.pipeline.resolve(part)) == (["merge"], whole)


def test_items_rejected_together_all_leave_the_cluster_that_they_were_in(library):
    items, home = FIRST[0][:25], library.ids[0]
    replies = library.pipeline.correct([("reject", item) for item in items])
    assert all(reply["correction"].endswith(f"from cluster {home}") for reply in replies)
    for labels in library.moments():
        assert not np.isin(labels[items], [home, -1]).any()


def test_moving_an_item_to_where_its_opposite_is_sends_that_one_away_at_once(library):
    a, b = FIRST[0][0], FIRST[1][0]
    library.pipeline.separate(a, b)
    library.pipeline.move(b, library.ids[0])
    for labels in library.moments():
        assert labels[b] == library.ids[0] != labels[a]


def test_a_call_is_undone_in_one_step_and_says_how_many_followed(library):
    pipeline, before = library.pipeline, library.labels()
    pipeline.add(X[FIRST[0][0]] + 1e-3, "lookalike")
    pipeline.name(library.ids[2], "kept")
    replies = pipeline.correct([("move", item, library.ids[1]) for item in FIRST[0][:10]])
    labels = library.labels()
    assert replies[-1]["followed"] == (labels[:403] != before).sum() - 10 + (labels[403] == library.ids[1]) > 0
    [reply] = pipeline.correct([("undo",)])
    assert "and the 9 before it" in reply["correction"]
    assert np.array_equal(library.labels()[:403], before)
    assert verbs(pipeline) == ["name"]
    assert "undo" in [event.kind for event in pipeline.events()]


def test_an_undo_names_the_corrections_that_build_on_it(library):
    part = library.pipeline.split(library.ids[0])
    library.pipeline.name(part, "half")
    with pytest.raises(Contradiction, match=f"2: name cluster {part} 'half'"):
        library.pipeline.undo(1)
    library.pipeline.correct([("undo", 1), ("undo", 2)])
    assert library.pipeline.resolve(part) == library.ids[0]
    assert library.pipeline.split(library.ids[0]) > part


def test_corrections_stay_with_a_picture_that_is_edited(tmp_path, tiny):
    paths = [tmp_path / f"{number}.png" for number in range(24)]
    for number, path in enumerate(paths):
        picture(("red", "blue")[number % 2], number).save(path)
    with Pipeline(tmp_path / "s.db", refiner="none", **tiny) as pipeline:
        list(pipeline.run(paths))
        blue = list(pipeline.export())[1].cluster
        pipeline.correct([("move", paths[0], blue), ("separate", paths[2], paths[4])])
        for number in (0, 2):
            picture("red", 100 + number).save(paths[number])
        assert pipeline.add(paths[0]).cluster == blue
        list(pipeline.run(paths))
        results = list(pipeline.export())
        assert results[0].cluster == blue
        assert results[2].cluster != results[4].cluster
        assert str(paths[0]) in pipeline.corrections()[0]["correction"]


def test_an_edit_that_makes_separated_items_copies_suspends_the_separation(library):
    pipeline, (x, y) = library.pipeline, FIRST[0][:2]
    pipeline.separate(x, y)
    assert pipeline.add(X[x], y).error is None
    assert pipeline.corrections() == []
    pipeline.add(X[y], y)
    assert verbs(pipeline) == ["separate"]
    assert library.labels()[x] != library.labels()[y]


def test_a_reader_follows_the_writer_between_snapshots(tmp_path):
    vectors, kinds = blobs(4, [400, 400, 400, 60], shuffle=False)
    order = np.append(np.random.default_rng(0).permutation(1200), np.arange(1200, 1260))
    with Pipeline(tmp_path / "s.db", refiner="none") as writer:
        list(writer.run(Item(int(i), vectors[i]) for i in order[:1200]))
        with Pipeline(tmp_path / "s.db", read_only=True) as reader:
            known = {result.cluster for result in reader.export()}
            list(writer.run((Item(int(i), vectors[i]) for i in order[1200:]), refine=False))
            born = reader.events()[-1].cluster
            assert born not in known
            assert {result.cluster for result in reader.export() if kinds[result.id] == 3} == {born}
            assert list(reader.export()) == list(writer.export())


def test_the_number_of_a_forgotten_item_is_not_given_again(tmp_path):
    library = SmallState(tmp_path / "s.db")
    items = library.pipeline.state.tables.items
    number = items.locate(402)[0]
    library.pipeline.forget(402)
    library.reopen()
    library.pipeline.add(X[500], "next")
    assert library.pipeline.state.tables.items.locate("next")[0] > number
    with pytest.raises(ArtstreamError, match="no item"):
        library.pipeline.move(402, library.ids[Y[402]])
    library.pipeline.close()
