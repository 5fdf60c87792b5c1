"""The speed of the estimators, on arrays."""

import argparse
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from timing import RANDOM, each, labelled, row, seconds, vectors

from artstream import DualVigilanceART, FuzzyART, HypersphereART, OnlineKMeans, StreamClusterer
from artstream.replay import Dataset, Scenario, replay
from artstream.replay.methods import to_cube
from artstream.replay.metrics import accuracy


def art(options: argparse.Namespace) -> None:
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as Peer

    features = to_cube(np.vstack(list(vectors(options, 6000))))
    cases = [(features[:3000], 500), (features, 5000)]
    cases += [(RANDOM.random((count, width)), 500) for width, count in ((2, 20_000), (64, 4000), (2048, 1000))]
    for X, categories in cases:
        low, high = 0.0, 1.0
        for _ in range(10):  # the vigilance that gives about this many categories
            ours = FuzzyART((low + high) / 2).fit(X)
            low, high = (ours.vigilance, high) if ours.n_clusters_ < categories else (low, ours.vigilance)
        peer, coded, label = (
            Peer(ours.vigilance, 1e-3, 1.0),
            np.hstack([X, 1 - X]),
            f"{X.shape[1]} wide, {ours.n_clusters_} categories",
        )
        rates = len(X) / seconds(partial(ours.fit, X), 3), len(X) / seconds(partial(peer.fit, coded))
        row(f"FuzzyART.fit, {label}", *rates, f"{np.mean(ours.labels_ == peer.labels_):.1%} same labels")
        n = len(X) // 10
        rates = n / seconds(partial(ours.predict, X[:n]), 3), n / seconds(partial(peer.predict, coded[:n]))
        row("  predict", *rates)
        singles = [partial(each, model.partial_fit, rows[:30, None]) for model, rows in ((ours, X), (peer, coded))]
        row("  one sample per call", 30 / seconds(singles[0], 3), 30 / seconds(singles[1]))


def variants(options: argparse.Namespace) -> None:
    """artlib has these in Python only. It adds alpha to a distance in the sphere's rule, so alpha is kept tiny.

    Vigilance is set just off a pair's own match, where rounding would decide.
    """
    import artlib

    for X in (RANDOM.random((1500, 8)), to_cube(next(vectors(options, 600)))):
        gaps = np.sort(cdist(X[:300], X[:300], "cityblock") / X.shape[1], axis=1)[:, 1]
        upper, lower, radius = *(1 + 1e-7 - np.quantile(gaps, [0.5, 0.8])), X.shape[1] ** 0.5 * 1.25
        pairs = (
            (HypersphereART(upper, 1e-9, radius=radius), artlib.HypersphereART(upper, 1e-9, 1.0, radius), X),
            (
                DualVigilanceART(upper, lower),
                artlib.DualVigilanceART(artlib.FuzzyART(upper, 1e-3, 1.0), lower),
                np.hstack([X, 1 - X]),
            ),
        )
        for ours, peer, coded in pairs:
            rates = len(X) / seconds(partial(ours.fit, X), 3), len(X) / seconds(partial(peer.fit, coded))
            same = f"{np.mean(ours.labels_ == peer.labels_):.1%} same labels, {ours.n_clusters_} clusters"
            row(f"{type(ours).__name__}.fit, {X.shape[1]} wide", *rates, same)


def kmeans(options: argparse.Namespace) -> None:
    from river.cluster import KMeans
    from sklearn.cluster import MiniBatchKMeans

    X = np.vstack(list(vectors(options, 25_600))).astype("f4")
    dicts, batches = [dict(enumerate(x)) for x in X[:200].tolist()], np.split(X, 100)
    for k in (10, 100):
        ours, river, mini = (
            OnlineKMeans(k).partial_fit(X),
            KMeans(k, seed=0),
            MiniBatchKMeans(k, random_state=0).partial_fit(X[:999]),
        )
        rate = 2000 / seconds(partial(each, ours.partial_fit, X[:2000, None]), 3)
        row(f"OnlineKMeans({k}), one sample / river", rate, 200 / seconds(partial(each, river.learn_one, dicts), 3))
        rates = (len(X) / seconds(partial(each, model.partial_fit, batches), 3) for model in (ours, mini))
        row(f"OnlineKMeans({k}), 256 a batch / MiniBatchKMeans", *rates)


def stream(options: argparse.Namespace) -> None:
    """The peers get the first 20,000 and 1,000 vectors, where they are at their fastest, at their best thresholds."""
    model = StreamClusterer()
    ours = options.items / sum(seconds(partial(model.partial_fit, batch)) for batch in vectors(options, options.items))
    for name, count in (("birch", 20_000), ("dbstream", 1000)):
        X, y = map(np.concatenate, zip(*labelled(options, count), strict=True))
        data, scenario = Dataset(name, X, y), Scenario("shuffled", holdout=0.05)
        peer = replay(data, scenario, [name], seeds=[0], budget=20)["methods"][name]
        scores = f"ACC {accuracy(y, model.predict(X)):.2f} against {peer['acc']['mean']:.2f}"
        row(
            f"{options.items:,} vectors / {name} at {peer['setting']}",
            ours,
            0.95 * count / peer["seconds"]["mean"],
            scores,
        )
