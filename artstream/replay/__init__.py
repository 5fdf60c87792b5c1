"""Benchmarks: labelled data replayed as a stream.

>>> import numpy as np
>>> from artstream.replay import Dataset, Scenario, replay
>>> y = np.arange(300) % 3
>>> data = Dataset("blobs", np.eye(32)[y] + np.random.default_rng(0).normal(0, 0.1, (300, 32)), y)
>>> replay(data, Scenario("shuffled"), ["ours"], seeds=[0])["methods"]["ours"]["acc"]["mean"]
1.0
"""

from artstream.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    {
        "Dataset": "artstream.replay.datasets",
        "Scenario": "artstream.replay.scenarios",
        "load": "artstream.replay.datasets",
        "replay": "artstream.replay.runner",
        "simulate_answers": "artstream.replay.answers",
    }
)
