"""The figures of docs/benchmarks.md that `artstream replay` and `suite.py` do not give.

python scripts/behaviour.py STUDY[,STUDY...] FEATURES.npz...

These run on each set, cut to 10,000 rows:

{per_set}

These take the rows of other kinds from the first set, and run on each of the others:

{with_strangers}
"""

import argparse
import json
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from shapes import in_parallel
from sklearn.metrics import roc_auc_score

from artstream import Item, Pipeline, StreamClusterer
from artstream.numeric.arrays import NONE, compact, unit
from artstream.replay import Dataset, Scenario, load
from artstream.replay.metrics import accuracy, best_matching, right
from artstream.replay.scenarios import Rows

MOST_ROWS = 10_000


def stream(data: Dataset, kind: str = "shuffled") -> Rows:
    return Rows(*map(np.concatenate, zip(*Scenario(kind, holdout=0).plan(data, 0).tasks, strict=True)))


def as_items(X: np.ndarray, first: int = 0) -> list[Item]:
    return [Item(first + number, vector) for number, vector in enumerate(X)]


def clusters_of(results: Any) -> np.ndarray:
    return np.array([NONE if result.cluster is None else result.cluster for result in results])


def steady(data: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """On a shuffled stream: labels on arrival, ids that change, confidence, and the effect of 1,000 true links."""
    X, y = stream(data)
    model = StreamClusterer(**settings).partial_fit(X[:1500])
    first, on_arrival = model.predict(X[:1500]), [model.labels_]
    changed = np.zeros(len(first), bool)
    for start in range(1500, len(y), 500):
        on_arrival.append(model.partial_fit(X[start : start + 500]).labels_)
        changed |= model.predict(X[:1500]) != [*map(model.resolve, first)]
    labels, half = model.refine().predict(X), len(y) // 2
    changed |= labels[:1500] != [*map(model.resolve, first)]
    is_right, confidence = right(y, labels, best_matching(y, labels)), model.confidence(X)

    linked, random = deepcopy(model), np.random.default_rng(0)
    for a in random.integers(len(y), size=1000):
        if (b := random.choice(np.flatnonzero(y == y[a]))) != a:
            linked.link(a, b, X[a], X[b])
    return {
        "ACC": is_right.mean(),
        "ACC on arrival, second half": accuracy(y[half:], np.concatenate(on_arrival)[half:]),
        "first 1,500 whose id changes": changed.mean(),
        "AUROC of confidence": np.nan if is_right.all() else roc_auc_score(is_right, confidence),
        "ACC gained by 1,000 links": accuracy(y, linked.refine().predict(X)) - is_right.mean(),
    }


def naming(data: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """The accuracy lost by naming every cluster of the first 30 items."""
    X, y = stream(data)
    with Pipeline(**settings) as pipeline:
        list(pipeline.run(as_items(X[:30])))
        for cluster in set(clusters_of(pipeline.export()).tolist()) - {NONE}:
            pipeline.name(cluster, f"kind {cluster}")
        list(pipeline.run(as_items(X[30:], 30)))
        named = accuracy(y, clusters_of(pipeline.export()))
    unnamed = StreamClusterer(**settings).fit(X[:30]).partial_fit(X[30:]).refine()
    return {"ACC lost by naming": accuracy(y, unnamed.predict(X)) - named}


def notice(data: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """In class order: the items of a class before it has a cluster of its own, and the clusters that it arrives as."""
    X, y = stream(data, "class-incremental")
    model, waits, counts = StreamClusterer(**settings).partial_fit(X[y == 0]), [], []
    for kind in range(1, y.max() + 1):
        newest = max(model.labels_.max(), *(event.cluster for event in model.events_), NONE)
        waits.append(np.argmax([*(model.partial_fit(X[y == kind]).labels_ > newest), True]))
        counts.append(sum(event.kind == "appear" for event in model.events_))
    return {"median wait": np.median(waits), "clusters that appear for a class": np.mean(counts)}


def unseen(data: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """With every second class withheld: how well novelty finds those, and how often `predict` answers null."""
    X, y = stream(data)
    is_unseen, is_probe = y % 2 == 1, np.arange(len(y)) % 4 == 0
    with Pipeline(**settings) as pipeline:
        list(pipeline.run(as_items(X[~is_unseen & ~is_probe])))
        results = list(pipeline.predict(as_items(X[is_probe])))
    is_null, is_unseen = clusters_of(results) == NONE, is_unseen[is_probe]
    return {
        "AUROC of novelty": roc_auc_score(is_unseen, [result.novelty for result in results]),
        "null for unseen classes": is_null[is_unseen].mean(),
        "null for known classes": is_null[~is_unseen].mean(),
    }


def strangers(data: Dataset, others: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """After 3,000 items, named: null for other kinds; 20 of one other kind; and 50 of any, as outliers."""
    X, random = stream(data).X[:3000], np.random.default_rng(0)
    with Pipeline(**settings) as pipeline:
        list(pipeline.run(as_items(X)))
        for cluster in set(clusters_of(pipeline.export()).tolist()) - {NONE}:
            pipeline.name(cluster, f"kind {cluster}")
        is_null = clusters_of(pipeline.predict(as_items(random.permutation(others.X)[:500]))) == NONE
        misnamed: list[bool] = []
        for number, kind in enumerate(random.permutation(others.y.max() + 1)[:4]):
            newcomers = as_items(others.X[others.y == kind][:20], len(X) + 20 * number)
            list(pipeline.run(newcomers))
            misnamed += [result.name is not None for result in list(pipeline.export())[-len(newcomers) :]]
    order = random.permutation(len(X) + 50)
    with Pipeline(**settings) as pipeline:
        list(pipeline.run(as_items(np.vstack([X, random.permutation(others.X)[:50]])[order])))
        scores = [result.outlier for result in pipeline.export()]
    return {
        "null for another set": is_null.mean(),
        "newcomers with an old name": np.mean(misnamed),
        "AUROC of outlier": roc_auc_score(order >= len(X), scores),
    }


def rare(data: Dataset, others: Dataset, settings: dict[str, Any]) -> dict[str, float]:
    """30 items of the first set's class 3, and then 100,000 jittered items."""
    random, few, flood = np.random.default_rng(0), others.X[others.y == 3], unit(data.X)
    model = StreamClusterer(**settings).partial_fit(few[:30])
    for _ in range(100):
        rows = flood[random.integers(0, len(flood), 1000)]
        model.partial_fit(rows + random.normal(0, 0.01, rows.shape))
    labels = model.refine().predict(few)
    own = np.bincount(labels[:30] + 1).argmax() - 1
    return {
        "of the 30, in one cluster": np.sum(labels[:30] == own),
        "share of their unseen kin in it": np.mean(labels[30:] == own),
        "other items in it": np.sum(model.predict(flood) == own),
    }


PER_SET: list[Callable[..., dict[str, float]]] = [steady, naming, notice, unseen]
WITH_STRANGERS: list[Callable[..., dict[str, float]]] = [strangers, rare]


def main() -> None:
    def listed(studies: list[Callable[..., dict[str, float]]]) -> str:
        return "\n".join(f"{study.__name__:11}{study.__doc__}" for study in studies)

    usage = __doc__.format(per_set=listed(PER_SET), with_strangers=listed(WITH_STRANGERS))
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", type=lambda names: names.split(","))
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON keywords for the model")
    options = parser.parse_args()
    sets = [Dataset(data.name, data.X[:MOST_ROWS], compact(data.y[:MOST_ROWS])) for data in map(load, options.files)]
    for name in options.studies:
        study = {study.__name__: study for study in PER_SET + WITH_STRANGERS}[name]
        given, subjects = ({}, sets) if study in PER_SET else ({"others": sets[0]}, sets[1:])
        results = list(in_parallel(partial(study, settings=options.settings, **given), subjects))
        print(f"{name:34}", *(f"{data.name[:10]:>10}" for data in subjects), f"{'mean':>10}")
        for key in results[0]:
            values = [result[key] for result in results]
            print(f"{key:34}", *(f"{value:10.3f}" for value in (*values, np.nanmean(values))), flush=True)


if __name__ == "__main__":
    main()
