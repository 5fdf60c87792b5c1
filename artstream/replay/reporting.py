"""Replay's figures as a table and a plot."""

from typing import Any

import numpy as np

from artstream.replay.runner import SUMMARY

Report = dict[str, Any]
_DIGITS = {"clusters": 0, "seconds": 1, "megabytes": 1}


def table(report: Report) -> str:
    title = f"{report['data']}, {report['scenario']['kind']}"
    if "answers" in report:
        rows = [
            [str(n), f"{mean:.3f}", f"{std:.3f}"]
            for n, mean, std in zip(report["answers"], *report["acc"].values(), strict=True)
        ]
        rows.append([f"{report['random_pairs']} random", *(f"{value:.3f}" for value in report["random_acc"].values())])
        return f"{title}, {report['noise']:.0%} of answers wrong\n{_align([['answers', 'acc', 'std'], *rows])}"
    rows = [["method", "given", "acc", "std", *SUMMARY[1:]]]
    for name, result in report["methods"].items():
        cells = ["over budget"]
        if "acc" in result:
            cells = [f"{result[key]['mean']:.{_DIGITS.get(key, 3)}f}" for key in SUMMARY]
            cells.insert(1, f"{result['acc']['std']:.3f}")
        rows.append([name, _given(result), *cells])
    orders = [f"class order, seed {seed}: {','.join(map(str, order))}" for seed, order in report["orders"].items()]
    return "\n".join([title, *orders, _align(rows)])


def overall(reports: list[Report]) -> str:
    """Final accuracy on each data set, and the mean."""
    if "answers" in reports[0]:
        lines = {f"{n} answers": [r["acc"]["mean"][i] for r in reports] for i, n in enumerate(reports[0]["answers"])}
        lines[f"{reports[0]['random_pairs']} random"] = [r["random_acc"]["mean"] for r in reports]
    else:
        lines = {
            f"{name} {_given(result)}": [r["methods"][name].get("acc", {"mean": np.nan})["mean"] for r in reports]
            for name, result in reports[0]["methods"].items()
        }
    rows = [[name, *(f"{value:.3f}" for value in (*values, np.mean(values)))] for name, values in lines.items()]
    return _align([["acc", *(report["data"] for report in reports), "mean"], *rows])


def _given(result: dict[str, Any]) -> str:
    return ", ".join(filter(None, (result["given"], "tuned" * result["tuned"]))) or "-"


def _align(rows: list[list[str]]) -> str:
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)


def plot(reports: list[Report], path: str) -> None:
    """A panel per data set: accuracy after each task, or against answers."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    columns = min(3, len(reports))
    rows = -(-len(reports) // columns)
    figure = Figure((4.6 * columns, 3.3 * rows), layout="constrained")
    for place, report in enumerate(reports, 1):
        axes = figure.add_subplot(rows, columns, place)
        if "answers" in report:
            curves = {"chosen questions": (report["answers"], *report["acc"].values())}
            axes.axhline(
                report["random_acc"]["mean"], color="grey", ls="--", label=f"{report['random_pairs']} random pairs"
            )
        else:
            curves = {}
            for name, result in report["methods"].items():
                if "acc" in result:
                    steps = list(zip(*([step["acc"] for step in run["steps"]] for run in result["runs"]), strict=False))
                    curves[f"{name} ({_given(result)})"] = range(1, len(steps) + 1), np.mean(steps, 1), np.std(steps, 1)
        for label, (x, mean, std) in curves.items():
            (line,) = axes.plot(x, mean, marker=".", label=label.removesuffix(" (-)"))
            axes.fill_between(x, np.subtract(mean, std), np.add(mean, std), color=line.get_color(), alpha=0.15, lw=0)
        axes.set_title(f"{report['data']}, {report['scenario']['kind']}", parse_math=False)
        axes.set(xlabel="answers" if "answers" in report else "task", ylabel="accuracy")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if place == 1:
            axes.legend(fontsize="small")
    figure.savefig(path, dpi=90)
