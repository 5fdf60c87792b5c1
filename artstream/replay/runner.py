"""Streaming a plan through each method, and scoring the frozen model after each task."""

import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from artstream.errors import ArtstreamError
from artstream.replay import metrics
from artstream.replay.datasets import Dataset
from artstream.replay.methods import METHODS, Context, Learner, to_cube
from artstream.replay.names import DEFAULT_METHODS
from artstream.replay.scenarios import Plan, Rows, Scenario

BATCH = 256
SUMMARY = (
    "acc",
    "nmi",
    "ari",
    "purity",
    "clusters",
    "incremental",
    "forgetting",
    "fixed_acc",
    "ids_kept",
    "seconds",
    "megabytes",
)


def replay(
    data: Dataset,
    scenario: Scenario | None = None,
    methods: Sequence[str] = DEFAULT_METHODS,
    *,
    seeds: Iterable[int] = range(3),
    budget: float = 120,
    progress: Callable[[str], object] = lambda _: None,
    **settings: Any,
) -> dict[str, Any]:
    """Every figure, as plain values. Further keywords go to `StreamClusterer`. A peer gets `budget` seconds a run."""
    if unknown := [name for name in methods if name not in METHODS]:
        raise ArtstreamError(f"There is no method {unknown[0]!r}; choose from {', '.join(METHODS)}.")
    scenario = scenario or Scenario()
    plans = {seed: scenario.plan(data, seed) for seed in seeds}
    contexts = {seed: _context(plan, seed, settings) for seed, plan in plans.items()}
    first = next(iter(plans))
    results = {}
    for name in methods:
        progress(f"{data.name}: {name}")
        method, limit = METHODS[name], np.inf if name.startswith("ours") else budget
        setting, runs = method.grid[0], []
        if len(method.grid) > 1:
            trials = [
                (_run(method.make(contexts[first], p), plans[first], limit, final_only=True), p) for p in method.grid
            ]
            setting = max(trials, key=lambda trial: trial[0]["acc"] if trial[0] else -1)[1]
        for seed, plan in plans.items():
            if run := _run(method.make(contexts[seed], setting), plan, limit):
                runs.append(run)
        results[name] = {"given": method.given, "tuned": len(method.grid) > 1, "setting": setting, "runs": runs}
        if len(runs) == len(plans):
            results[name] |= {key: spread([run[key] for run in runs]) for key in SUMMARY}
    orders = {seed: plan.order for seed, plan in plans.items()}
    return {"data": data.name, "scenario": asdict(scenario), "settings": settings, "orders": orders, "methods": results}


def spread(values: Any) -> dict[str, Any]:
    return {"mean": np.mean(values, axis=0).tolist(), "std": np.std(values, axis=0).tolist()}


def batches(task: Rows) -> Iterable[Rows]:
    return (
        Rows(task.X[start : start + BATCH], task.y[start : start + BATCH]) for start in range(0, len(task.y), BATCH)
    )


def _context(plan: Plan, seed: int, settings: dict[str, Any]) -> Context:
    X = np.vstack([task.X for task in plan.tasks])
    a, b = X[np.random.default_rng(seed).integers(0, len(X), (2, 1000))]
    distance, mismatch = np.linalg.norm(a - b, axis=1).mean(), np.abs(to_cube(a) - to_cube(b)).mean()
    return Context(len(plan.order), seed, max(float(distance), 1e-6), float(mismatch), settings)


def _run(learner: Learner, plan: Plan, budget: float, *, final_only: bool = False) -> dict[str, Any] | None:
    """One method on one plan; None if it overran its budget."""
    resolve = getattr(learner.model, "resolve", int)
    started, seconds = time.perf_counter(), 0.0
    steps: list[dict[str, float]] = []
    matrix: list[list[float | None]] = []
    matched: dict[int, int] = {}
    commonest: dict[int, int] = {}
    for step, task in enumerate(plan.tasks):
        last, known = step == len(plan.tasks) - 1, plan.task_of_class[plan.test.y] <= step
        before = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            for batch in batches(task):
                learner.learn(*batch)
                if time.perf_counter() - started > budget:
                    return None
            if last and hasattr(learner.model, "refine"):
                learner.model.refine()
            if not last and (final_only or not known.any()):
                seconds += time.perf_counter() - before
                continue
            if not last:
                seconds += time.perf_counter() - before
            y, labels = plan.test.y[known], learner.predict(plan.test.X[known])
        seconds += (time.perf_counter() - before) * last

        mapping = metrics.best_matching(y, labels)
        correct, tasks = metrics.right(y, labels, mapping), plan.task_of_class[y]
        steps.append(metrics.scores(y, labels))
        matrix.append([float(correct[tasks == t].mean()) if t in tasks else None for t in range(tasks.max() + 1)])
        if step <= plan.task_of_class.max():
            for label in np.unique(y[tasks == step]).tolist():
                commonest[label], matched[label] = _commonest(labels[y == label]), mapping.get(label, -1)

    fixed = {label: resolve(cluster) for label, cluster in matched.items() if cluster >= 0}
    kept = [cluster >= 0 and resolve(cluster) == _commonest(labels[y == label]) for label, cluster in commonest.items()]
    # Where a merge has left two classes under one id, only the first of them can be right.
    fixed = {label: cluster for cluster, label in {c: label for label, c in reversed(fixed.items())}.items()}
    return steps[-1] | {
        "incremental": float(np.mean([scores["acc"] for scores in steps])),
        "forgetting": metrics.forgetting(matrix),
        "fixed_acc": float(metrics.right(y, labels, fixed).mean()),
        "ids_kept": float(np.mean(kept)) if kept else 0.0,
        "seconds": seconds,
        "megabytes": 0.0 if final_only else _size(learner.model) / 1e6,
        "steps": steps,
        "matrix": matrix,
    }


def _commonest(labels: np.ndarray) -> int:
    return int(np.bincount(labels + 1).argmax()) - 1


def _size(model: Any) -> int:
    """The model's pickled size. Birch's linked leaves are too deep to pickle, so its centres stand for them."""
    model = getattr(model, "birch", model)
    if hasattr(model, "subcluster_centers_"):
        return 3 * model.subcluster_centers_.nbytes  # held in the tree, as sums, and in this copy
    return len(pickle.dumps(model))
