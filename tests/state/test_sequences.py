"""Random sequences of every verb, undo, refinement, more items, restart and rebuild, checked after each step."""

from collections import Counter

import numpy as np
import pytest
from making import blobs
from small_state import run_sql

from artstream import ArtstreamError, Item, Pipeline

KINDS, FIRST_ITEMS, MORE_ITEMS, STEPS = 5, 200, 37, 60
CORRECTED_ITEMS = 14  # few, so that corrections often meet
VERBS = ["name", "merge", "split", "move", "move", "reject", "link", "separate"]


class Session:
    """A state, beside a plain record of what was said to it."""

    def __init__(self, path, seed):
        self.path, self.random = path, np.random.default_rng(seed)
        self.vectors, self.arrived = blobs(KINDS, 400, width=24, noise=0.1, seed=seed)[0], 0
        self.pipeline = Pipeline(path, refiner="none", memory=160)
        self.items = list(range(CORRECTED_ITEMS))
        self.said = {}  # by number: the verb, its items, and the cluster or name that it speaks of
        self.add_items(FIRST_ITEMS)
        self.pipeline.refine()

    def view(self):
        return {result.id: (result.cluster, result.name) for result in self.pipeline.export()}

    def everything(self):
        pipeline = self.pipeline
        return list(pipeline.export()), pipeline.corrections(), pipeline.events(), pipeline.info()["corrections"]

    def choose(self, options, count=1):
        return [options[place] for place in self.random.choice(len(options), count, replace=False)]

    def request(self, view):
        clusters = sorted({cluster for cluster, _ in view.values()} - {None})
        [verb] = self.choose(VERBS if len(clusters) > 1 else ["split"])
        item, other = self.choose(self.items, 2)
        cluster, *others = self.choose(clusters, min(2, len(clusters)))
        arguments = {"name": (cluster, f"name {self.random.integers(6)}"), "merge": (cluster, *others)}
        arguments |= {"split": (cluster,), "move": (item, cluster), "reject": (item,)}
        return verb, *arguments.get(verb, (item, other))

    def attempt(self, requests):
        """The replies, or None after a refusal, which must change nothing."""
        before = self.everything()
        try:
            return self.pipeline.correct(requests)
        except ArtstreamError:
            assert self.everything() == before
            return None

    def correct(self):
        view = self.view()
        requests = [self.request(view)]
        if requests[0][0] == "move":  # a call with several
            requests += [("move", item, requests[0][2]) for item in self.choose(self.items, self.random.integers(3))]
        for (verb, *arguments), reply in zip(requests, self.attempt(requests) or (), strict=False):
            extra = {"reject": [view.get(arguments[0], [None])[0]], "split": [reply["cluster"]]}
            self.said[reply["number"]] = verb, *arguments, *extra.get(verb, [])
            sizes = {cluster["cluster"]: cluster["size"] for cluster in self.pipeline.info()["clusters"]}
            assert sizes == Counter(cluster for cluster, _ in self.view().values() if cluster is not None)

    def undo(self):
        numbers = [entry["number"] for entry in self.pipeline.corrections()]
        self.attempt([("undo", *self.choose(numbers))] if numbers and self.random.random() < 0.5 else [("undo",)])

    def forget(self):
        if len(self.items) > CORRECTED_ITEMS - 3:
            [item] = self.choose(self.items)
            self.pipeline.forget(item)
            self.items.remove(item)
            assert item not in self.view()

    def add_items(self, count=MORE_ITEMS):
        numbers = range(self.arrived, self.arrived + count)
        list(self.pipeline.run((Item(number, self.vectors[number]) for number in numbers), refine=False))
        self.arrived += count

    def refine(self):
        self.pipeline.refine()

    def restart(self):
        before = self.everything()
        with Pipeline(self.path, read_only=True) as reader:
            assert list(reader.export()) == before[0]
        self.pipeline.close()
        self.pipeline = Pipeline(self.path)
        assert self.everything() == before

    def rebuild(self):
        before, (_, *facts) = self.view(), self.everything()
        self.pipeline.close()
        run_sql(self.path, "DELETE FROM arrays")
        self.pipeline = Pipeline(self.path)
        assert list(self.everything()[1:]) == facts
        assert np.mean([before[item] == now for item, now in self.view().items()]) > 0.85

    def check_that_corrections_hold(self):
        view, resolve = self.view(), self.pipeline.resolve
        cluster_of = {item: cluster for item, (cluster, _) in view.items()}
        in_force = [self.said[entry["number"]] for entry in self.pipeline.corrections()]
        merged = {resolve(said[1]) for said in in_force if said[0] == "merge"}
        for said in in_force:
            match said:
                case "move", item, cluster:
                    assert cluster_of[item] == resolve(cluster), said
                case "reject", item, cluster:
                    assert cluster_of[item] not in (None, resolve(cluster)), said
                case "link", item, other:
                    assert cluster_of[item] == cluster_of[other] is not None, said
                case "separate", item, other:
                    assert cluster_of[item] != cluster_of[other], said
                case "merge", keep, drop:
                    assert resolve(keep) == resolve(drop), said
                case "split", cluster, part:
                    assert resolve(cluster) != resolve(part), said
                case "name", cluster, name if resolve(cluster) not in merged:
                    assert {shown for at, shown in view.values() if at == resolve(cluster)} <= {name}, said
        assert all(resolve(cluster) == cluster for cluster in set(cluster_of.values()) - {None})


@pytest.fixture
def session(tmp_path, seed):
    session = Session(tmp_path / "s.db", seed)
    yield session
    session.pipeline.close()


@pytest.mark.parametrize("seed", range(6))
def test_every_correction_in_force_holds_whatever_comes_after(session):
    steps = ["correct"] * 9 + ["undo"] * 3 + ["add_items", "refine", "restart", "rebuild", "forget"]
    for _ in range(STEPS):
        getattr(session, session.choose(steps)[0])()
        session.check_that_corrections_hold()
    assert len(session.said) > STEPS / 4


@pytest.mark.parametrize("seed", range(4))
def test_undoing_everything_gives_the_export_from_before(session):
    before = list(session.pipeline.export())
    for _ in range(STEPS // 2):
        getattr(session, session.choose(["correct"] * 7 + ["undo", "restart"])[0])()
    assert list(session.pipeline.export()) != before
    while session.pipeline.corrections():
        session.pipeline.undo()
    assert list(session.pipeline.export()) == before
