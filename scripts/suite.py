"""The accuracy suite of docs/benchmarks.md: each set of a folder in five shapes, for artstream or a peer."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from shapes import SHAPES, Case, draw_cases, in_parallel, summary
from sklearn.cluster import HDBSCAN, KMeans

from artstream import StreamClusterer
from artstream.numeric.arrays import NONE, compact, nearest_row, unit
from artstream.replay import Dataset, Scenario, replay
from artstream.replay.methods import METHODS
from artstream.replay.metrics import accuracy


def ours(case: Case, seed: int, options: argparse.Namespace) -> float:
    random = np.random.default_rng(seed)
    order = random.permutation(len(case.y))
    if options.class_order:
        turns = random.permutation(case.y.max() + 1)
        order = order[np.argsort(turns[case.y[order]], kind="stable")]
    model = StreamClusterer(random_state=seed, **options.settings).partial_fit(case.X[order]).refine()
    return accuracy(case.y, model.predict(case.X))


def kmeans(case: Case, seed: int, options: argparse.Namespace) -> float:
    """Offline, and told the number of kinds."""
    return accuracy(case.y, KMeans(len(set(case.y)), n_init=5, random_state=seed).fit_predict(unit(case.X)))


def umap_hdbscan(case: Case, seed: int, options: argparse.Namespace) -> float:
    """Offline, as umap-learn's guide to clustering has it. Noise takes the cluster of its nearest clustered row."""
    from umap import UMAP

    neighbours, least = min(15, len(case.y) - 1), int(np.clip(len(case.y) // 200, 5, 25))
    embedding = UMAP(neighbours, n_components=5, min_dist=0, metric="cosine").fit_transform(case.X)
    labels = HDBSCAN(least, copy=True).fit_predict(embedding)
    if (clustered := labels != NONE).any():
        labels = labels[clustered][nearest_row(embedding, embedding[clustered])]
    return accuracy(case.y, np.maximum(labels, 0))


def replayed(case: Case, seed: int, options: argparse.Namespace) -> float:
    """One of `artstream replay`'s methods, with whatever that tells it and tunes for it."""
    scenario = Scenario("class-incremental" if options.class_order else "shuffled", holdout=0)
    report = replay(Dataset("case", unit(case.X), compact(case.y)), scenario, [options.method], seeds=[seed])
    return report["methods"][options.method].get("acc", {"mean": np.nan})["mean"]  # it has none if it ran out of time


def score(options: argparse.Namespace, job: tuple[int, Case]) -> float:
    seed, case = job
    method = {"ours": ours, "kmeans": kmeans, "umap-hdbscan": umap_hdbscan}.get(options.method, replayed)
    return method(case, seed, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of .npz files with the arrays x and y")
    parser.add_argument("--method", choices=[*METHODS, "umap-hdbscan"], default="ours")
    parser.add_argument("--class-order", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each draws the cases and their order")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON keywords for StreamClusterer")
    options = parser.parse_args()
    jobs = [(s, case) for s in options.seeds for case in draw_cases(options.folder, s) if case.shape in options.shapes]
    scores = []
    for (_, case), value in zip(jobs, in_parallel(partial(score, options), jobs), strict=True):
        print(f"{case.shape:10}{'+'.join(case.sets):44}{len(case.y):7,} rows {len(set(case.y)):4} kinds  {value:.3f}")
        scores.append(value)
    print(summary([case.shape for _, case in jobs], np.array(scores)))


if __name__ == "__main__":
    main()
