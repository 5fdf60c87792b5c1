"""How much answering questions helps, with the answers simulated from true labels."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np

from artstream.errors import ArtstreamError, Contradiction
from artstream.model.clusterer import StreamClusterer
from artstream.replay.datasets import Dataset
from artstream.replay.metrics import accuracy
from artstream.replay.runner import spread
from artstream.replay.scenarios import Rows, Scenario

ROUND = 20
RANDOM_PAIRS = 6000


def simulate_answers(
    data: Dataset,
    scenario: Scenario | None = None,
    answers: int = 300,
    *,
    noise: float = 0.0,
    seeds: Iterable[int] = range(3),
    random_pairs: int = RANDOM_PAIRS,
    **settings: Any,
) -> dict[str, Any]:
    """Accuracy after each round of 20 answers and a refinement, beside that after `random_pairs` random ones.

    A share `noise` of the answers is wrong. An answer that is refused as a contradiction still counts as given.
    """
    if not 0 <= noise <= 1:
        raise ArtstreamError(f"The noise must be from 0 to 1, not {noise}.")
    scenario, counts = scenario or Scenario("shuffled"), [*range(0, answers, ROUND), answers]
    curves, baselines = [], []
    for seed in seeds:
        plan, random = scenario.plan(data, seed), np.random.default_rng(seed)
        stream = Rows(*map(np.concatenate, zip(*plan.tasks, strict=True)))
        model = StreamClusterer(random_state=seed).set_params(**settings).fit(stream.X)
        curve, unasked = [accuracy(plan.test.y, model.predict(plan.test.X))], deepcopy(model)
        for size in np.diff(counts).tolist():
            _answer(model, model.questions(size), stream, noise, random)
            curve.append(accuracy(plan.test.y, model.predict(plan.test.X)))
        pairs = random.integers(0, len(stream.y), (random_pairs, 2))
        _answer(unasked, pairs[pairs[:, 0] != pairs[:, 1]].tolist(), stream, noise, random)
        curves.append(curve)
        baselines.append(accuracy(plan.test.y, unasked.predict(plan.test.X)))
    figures = {"answers": counts, "acc": spread(curves), "random_pairs": random_pairs, "random_acc": spread(baselines)}
    return {"data": data.name, "scenario": asdict(scenario), "settings": settings, "noise": noise} | figures


def _answer(model: StreamClusterer, pairs: list[Any], stream: Rows, noise: float, random: np.random.Generator) -> None:
    for i, j in pairs:
        same = (stream.y[i] == stream.y[j]) != (random.random() < noise)
        with suppress(Contradiction):
            (model.link if same else model.separate)(i, j, stream.X[i], stream.X[j])
    model.refine()
