"""The figures of docs/benchmarks.md that `artstream replay` does not give.

python scripts/behaviour.py STUDY FEATURES.npz...

memory     accuracy with a memory of a fifth of the stream
arrival    accuracy of the labels on arrival, over the second half of a shuffled stream
notice     items of a new class before it has a cluster of its own, in class order
novelty    AUROC for unseen classes, beside a search of everything seen
rare       30 rows of the first file's class 3, then 100,000 jittered rows of the second file
vigilance  categories, speed and accuracy against vigilance; writes vigilance.png
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from artstream import FuzzyART, StreamClusterer
from artstream.numeric.arrays import unit
from artstream.replay import Dataset, Scenario, load
from artstream.replay.methods import to_cube
from artstream.replay.metrics import accuracy, scores
from artstream.replay.scenarios import Rows


def stream(data: Dataset, kind: str, seed: int = 0) -> Rows:
    return Rows(*map(np.concatenate, zip(*Scenario(kind, holdout=0).plan(data, seed).tasks, strict=True)))


def memory(data: Dataset) -> dict[str, float]:
    def score(kind: str, seed: int) -> float:
        X, y = stream(data, kind, seed)
        return accuracy(y, StreamClusterer(memory=len(y) // 5, random_state=seed).fit_predict(X))

    return {kind: np.mean([score(kind, seed) for seed in range(3)]) for kind in ("shuffled", "class-incremental")}


def arrival(data: Dataset) -> dict[str, float]:
    X, y = stream(data, "shuffled")
    model, half = StreamClusterer().partial_fit(X), len(y) // 2
    return {"on arrival": accuracy(y[half:], model.labels_[half:]), "final": accuracy(y, model.refine().predict(X))}


def notice(data: Dataset) -> dict[str, float]:
    """A class has its own cluster once an item of it is answered with an id made during that class."""
    X, y = stream(data, "class-incremental")
    labels = StreamClusterer().partial_fit(X).labels_
    waits = [np.argmax([*(labels[y == kind] > labels[y < kind].max()), True]) for kind in range(1, y.max() + 1)]
    return {"median": np.median(waits), "worst": max(waits)}


def novelty(data: Dataset) -> dict[str, float]:
    """The memory is made a fifth of what is seen, or it would hold everything."""
    X, y = stream(data, "shuffled")
    unseen, probing = y > y.max() // 2, np.arange(len(y)) % 5 == 0
    seen, probes = X[~unseen & ~probing], X[probing]
    sizes = {"default": 8192, "a fifth": max(64, len(seen) // 5)}
    found = {
        name: StreamClusterer(memory=size, refiner=None).partial_fit(seen).novelty(probes)
        for name, size in sizes.items()
    }
    found["full search"] = -(probes @ seen.T).max(axis=1)
    return {name: roc_auc_score(unseen[probing], values) for name, values in found.items()}


def rare(few: Dataset, flood: Dataset) -> None:
    random, first, rest = np.random.default_rng(0), few.X[few.y == 3], unit(flood.X)
    model = StreamClusterer().partial_fit(first[:30])
    for _ in range(100):
        rows = rest[random.integers(0, len(rest), 1000)]
        model.partial_fit(rows + random.normal(0, 0.01, rows.shape))
    labels = model.refine().predict(first)
    own = np.bincount(labels[:30] + 1).argmax() - 1
    print(
        f"cluster {own}: {np.sum(labels[:30] == own)} of the 30, {np.mean(labels[30:] == own):.3f} of their unseen kin,"
    )
    print(f"and {np.sum(model.predict(rest) == own)} of the {len(rest)} other rows")


def vigilance(data: Dataset) -> None:
    X, y = stream(data, "shuffled")
    X, y, levels, figures = X[:3000], y[:3000], np.arange(0.6, 0.79, 0.025), []
    FuzzyART().fit(to_cube(X[:2]))
    for level in levels:
        cube, start = to_cube(X), time.process_time()
        art = FuzzyART(level, beta=0.05).fit(cube)
        rate, alone = len(X) / (time.process_time() - start), scores(y, art.labels_)
        ours = accuracy(y, StreamClusterer(vigilance=level, refiner=None).fit_predict(X))
        figures.append((art.n_clusters_, rate, alone["acc"], alone["purity"], ours))
    columns, figure = np.transpose(figures), Figure((11, 3), layout="constrained")
    panels = figure.subplots(1, 3)
    for panel, column, title in zip(panels, columns, ("categories", "items a second"), strict=False):
        panel.semilogy(levels, column, ".-")
        panel.set(title=f"Fuzzy ART: {title}", xlabel="vigilance")
    panels[2].plot(levels, columns[2:].T, ".-", label=["Fuzzy ART, ACC", "Fuzzy ART, purity", "StreamClusterer, ACC"])
    panels[2].set(title=f"{data.name}, {len(X):,} rows", xlabel="vigilance")
    panels[2].legend(fontsize="small")
    figure.savefig("vigilance.png", dpi=80)


def main() -> None:
    per_set, whole = (
        {f.__name__: f for f in (memory, arrival, notice, novelty)},
        {f.__name__: f for f in (rare, vigilance)},
    )
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=[*per_set, *whole])
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    sets = [load(file) for file in options.files]
    if options.study in whole:
        return whole[options.study](*sets)
    results = [per_set[options.study](data) for data in sets]
    print(options.study, *(data.name for data in sets), "mean", sep="\t")
    for key in results[0]:
        values = [result[key] for result in results]
        print(key, *(f"{value:.3f}" for value in (*values, np.mean(values))), sep="\t")


if __name__ == "__main__":
    main()
