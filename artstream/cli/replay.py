"""Replay a labelled data set as a stream, and score artstream beside its peers."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial

from artstream.cli import options as shared
from artstream.cli.output import say, show
from artstream.replay.names import DATASETS, DEFAULT_METHODS, METHODS, SCENARIOS


def configure(parser: ArgumentParser) -> None:
    kinds = f"{', '.join(DATASETS)}, a folder of class folders, or an .npz with x and y"
    parser.add_argument("data", nargs="+", metavar="DATA", help=kinds)
    parser.add_argument("--scenario", type=str.lower, choices=SCENARIOS, default="class-incremental")
    parser.add_argument(
        "--base", type=shared.positive, metavar="N", help="classes in the first task (default: the increment)"
    )
    parser.add_argument(
        "--increment", type=shared.positive, default=1, metavar="N", help="classes in each later task (default: 1)"
    )
    parser.add_argument(
        "--order", metavar="A,B,...", help="the class order, by name or number (default: drawn from each seed)"
    )
    parser.add_argument("--seeds", type=shared.positive, default=3, metavar="N", help="seeds 0 to N - 1 (default: 3)")
    parser.add_argument("--limit", type=shared.positive, metavar="N", help="use a random N items of the data")
    parser.add_argument(
        "--holdout", type=float, default=0.2, help="the share scored and not streamed; 0 scores the stream itself"
    )
    parser.add_argument("--methods", default=",".join(DEFAULT_METHODS), help=f"all, or some of {', '.join(METHODS)}")
    parser.add_argument(
        "--budget", type=float, default=120, metavar="SECONDS", help="drop a peer's setting that runs longer"
    )
    parser.add_argument(
        "--answers", type=shared.positive, metavar="N", help="instead: accuracy against N simulated answers"
    )
    parser.add_argument("--noise", type=float, default=0.0, help="the share of those answers that are wrong")
    parser.add_argument("--json", metavar="FILE", help="write every figure here")
    parser.add_argument("--plot", metavar="FILE", help="write a plot here, such as replay.png")
    parser.add_argument("--cache", metavar="DIR", help="downloads and features (default: ~/.cache/artstream)")
    shared.add_backbone(parser)
    shared.add_settings(parser)


def run(options: Namespace) -> None:
    from artstream import replay
    from artstream.replay import reporting

    order = options.order and [name.strip() for name in options.order.split(",")]
    scenario = replay.Scenario(options.scenario, options.base, options.increment, order, options.holdout, options.limit)
    methods = (
        list(METHODS) if options.methods == "all" else [name.strip().lower() for name in options.methods.split(",")]
    )
    settings, seeds, reports = shared.settings(options), range(options.seeds), []
    write = show if options.json or options.plot else partial(print, flush=True)
    for name in options.data:
        data = replay.load(name, cache=options.cache, **shared.backbone(options))
        if options.answers:
            report = replay.simulate_answers(
                data, scenario, options.answers, noise=options.noise, seeds=seeds, **settings
            )
        else:
            report = replay.replay(
                data, scenario, methods, seeds=seeds, budget=options.budget, progress=say, **settings
            )
        reports.append(report)
        write(reporting.table(report) + "\n")
    if len(reports) > 1:
        write(reporting.overall(reports))
    if options.json:
        with open(options.json, "w") as file:
            json.dump(reports, file, indent=1)
    if options.plot:
        reporting.plot(reports, options.plot)
