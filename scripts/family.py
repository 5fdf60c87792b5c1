"""The experiments behind the figures in docs/methods.md. Labels choose nothing.

python scripts/family.py mfcvae MNIST.npz [--picture swaps.png]
python scripts/family.py linear-coper FOLDER_OF_FASHION_IDX_FILES
python scripts/family.py coper VIEW.npz VIEW.npz...     each with x and y, row for row
python scripts/family.py affinity
python scripts/family.py refiners FEATURES.npz...
"""

import argparse
import json
import time
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from papers import pixels
from PIL import Image
from scipy.linalg import subspace_angles
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

from artstream import COPER, MFCVAE, LatentAffinity, LinearCOPER, ScaledAffinity
from artstream.grouping.metric import axes_for
from artstream.grouping.proposal import propose
from artstream.numeric.arrays import crosstab, unit
from artstream.numeric.pairs import Pairs
from artstream.refiners.guard import ACCEPTED, judge, refine
from artstream.replay.metrics import accuracy
from artstream.settings import REFINERS, Settings

TINTS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)], np.float32)


def show(scores: list[dict[str, float]]) -> None:
    for name in scores[0]:
        values = [run[name] for run in scores]
        print(f"{name:44}{np.mean(values):8.3f} ± {np.std(values):.3f}   {np.round(values, 3)}", flush=True)


def mfcvae(options: argparse.Namespace, seed: int) -> dict[str, float]:
    """Trained on 60,000 digits in six tints, and scored on the other 10,000."""
    grey, digits = pixels(options.data[0])
    colours = np.random.default_rng(seed).integers(0, len(TINTS), len(grey))
    X = (grey[:, :, None] * TINTS[colours, None]).reshape(len(grey), -1)
    model = MFCVAE(25, decoder="bernoulli", random_state=seed, **options.settings).fit(X[:60_000])
    test, truth = X[60_000:], {"colour": colours[60_000:], "digit": digits[60_000:]}
    labels, donors = model.predict(test), np.roll(np.arange(len(test)), 1)
    reader = KNeighborsClassifier().fit(unit(grey[:10_000]), digits[:10_000])
    scores, rows = {}, [test[:16], test[donors[:16]]]
    for facet in range(labels.shape[1]):
        rows.append(model.swap(test[:2000], test[donors[:2000]], facet))
        swapped = rows[-1].reshape(2000, -1, 3)
        seen = {
            "colour": (swapped.sum(axis=1) @ unit(TINTS).T).argmax(axis=1),
            "digit": reader.predict(unit(swapped.max(axis=2))),
        }
        for name, y in truth.items():
            scores[f"facet {facet}: {name} purity"] = crosstab(labels[:, facet], y).max(axis=1).sum() / len(y)
            scores[f"facet {facet}: a swap brings the donor's {name}"] = np.mean(seen[name] == y[donors[:2000]])
    if options.picture:
        sheet = np.vstack([np.hstack(row[:16].reshape(16, 28, 28, 3)) for row in rows])
        Image.fromarray(np.uint8(255 * sheet)).save(options.picture)
    return scores


def linear_coper(options: argparse.Namespace, seed: int) -> dict[str, float]:
    """ARI on the top and bottom halves of 10,000 pictures."""
    X, y = pixels(options.data[0])
    rows = np.random.default_rng(seed).permutation(len(y))[:10_000]
    views, y = np.hsplit(X[rows], 2), y[rows]
    cases = {
        "shuffled within true classes": ({}, y),
        "shuffled within clusters found": ({}, None),
        "plain CCA": ({"rounds": 0}, None),
        "shuffled at random": ({}, np.zeros(len(y))),
    }
    scores = {}
    for name, (settings, groups) in cases.items():
        model = LinearCOPER(10, sampled=True, random_state=seed, **options.settings | settings).fit(
            views, groups=groups
        )
        scores[name] = adjusted_rand_score(y, model.labels_)
    discriminants = LinearDiscriminantAnalysis().fit_transform(views[0], y)
    for copies in (0, 1, 4, np.inf):
        embedding = LinearCOPER(10, copies=copies, random_state=seed).fit(views, groups=y).transform(views)[:, :9]
        scores[f"cosine to LDA, {copies} true copies"] = np.cos(subspace_angles(embedding, discriminants)).mean()
    return scores


def coper(options: argparse.Namespace, seed: int) -> dict[str, float]:
    views, y = [unit(np.load(path)["x"].astype("f4")) for path in options.data], np.load(options.data[0])["y"]
    count, scores = len(np.unique(y)), {}
    for name, X in zip([*(path.stem for path in options.data), "all joined"], [*views, np.hstack(views)], strict=True):
        scores[f"k-means on {name}"] = accuracy(y, KMeans(count, n_init=10, random_state=seed).fit_predict(X))
    cases = {"COPER": {}, "without permutations": {"permutation_weight": 0}, "its start alone": {"epochs": 0}}
    for name, settings in cases.items():
        scores[name] = accuracy(y, COPER(count, random_state=seed, **options.settings | settings).fit_predict(views))
    return scores


def affinity(options: argparse.Namespace, seed: int) -> dict[str, float]:
    """1,000 points each: two rings, and a dense cloud inside a sparse one."""
    rings = make_circles(1000, noise=0.04, factor=0.5, random_state=seed)[0]
    spectral = SpectralClustering(2, gamma=200, random_state=seed).fit_predict(rings)
    scores = {
        "rings: agreement with spectral": accuracy(spectral, LatentAffinity(2, random_state=seed).fit_predict(rings))
    }
    y, random = np.arange(1000) % 2, np.random.default_rng(seed)
    X = np.where(y[:, None], random.normal(0, 0.25, (1000, 2)), random.uniform(-5, 5, (1000, 2)))
    models = (SpectralClustering(2, gamma=gamma, random_state=seed) for gamma in (0.01, 0.1, 0.3, 1, 3, 10))
    scores["nested: spectral, best bandwidth by labels"] = max(accuracy(y, model.fit_predict(X)) for model in models)
    for prior in ("connected", "neighbours"):
        start = time.perf_counter()
        scores[f"nested: {prior}"] = accuracy(y, ScaledAffinity(2, prior=prior, random_state=seed).fit_predict(X))
        scores[f"nested: {prior}, seconds"] = time.perf_counter() - start
    return scores


def refiners(options: argparse.Namespace, seed: int) -> dict[str, float]:
    """Each refiner on the graph's clusters of a full memory, scored on those rows, without the guard and with it."""
    scores: dict[str, float] = {}
    for path in options.data:
        random = np.random.default_rng(seed)
        X, y = (np.load(path)[name] for name in "xy")
        rows = random.permutation(len(y))[: Settings.memory]
        X, y = unit(X[rows].astype("f4")), y[rows]
        proposal = propose(centred := X - X.mean(axis=0), axes_for(centred), random)
        start = proposal.labels
        scores[f"none {path.stem} ACC"], nothing = accuracy(y, start), Pairs(np.empty((0, 2), int), np.empty(0))
        for name in REFINERS:
            resolve_name(REFINERS[name])
            began = time.perf_counter()
            labels = refine(name, proposal, start, nothing, random, guard=False)[0]
            scores[f"{name} {path.stem} seconds"] = time.perf_counter() - began
            scores[f"{name} {path.stem} ACC"] = accuracy(y, labels)
            kept = labels if judge(proposal, start, labels, nothing) == ACCEPTED else start
            scores[f"{name} {path.stem} guarded"] = accuracy(y, kept)
    return scores


def main() -> None:
    parts = {part.__name__.replace("_", "-"): part for part in (mfcvae, linear_coper, coper, affinity, refiners)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON keywords for the model")
    options = parser.parse_args()
    show([parts[options.part](options, seed) for seed in range(options.seeds)])


if __name__ == "__main__":
    main()
