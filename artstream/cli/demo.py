"""Cluster scikit-learn's handwritten digits, class after class, score the result, and write a report."""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import counted, say, show


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--per-class", type=shared.positive, default=60, metavar="N", help="pictures of each digit (default: 60)"
    )
    parser.add_argument("--state", metavar="FILE", help="keep the result in this state (default: keep nothing)")
    parser.add_argument("--output", "-o", default="artstream-demo.html", metavar="FILE", help="the report to write")
    shared.add_backbone(parser)


def run(options: Namespace) -> None:
    import numpy as np
    from sklearn.datasets import load_digits

    from artstream.ingest.sources.item import Item
    from artstream.pipeline import Pipeline
    from artstream.replay.metrics import accuracy
    from artstream.review.report import check_destination, write_report
    from artstream.store.events import Event

    check_destination(options.output)
    digits = load_digits()
    shuffled = np.random.default_rng(0).permutation(len(digits.target))  # or each digit would come writer by writer
    chosen = np.concatenate([shuffled[digits.target[shuffled] == digit][: options.per_class] for digit in range(10)])
    truth = {f"digit-{digits.target[i]}-{i}": digits.target[i] for i in chosen}
    items = (Item(id, digits.images[i] / 16) for id, i in zip(truth, chosen, strict=True))

    def show_event(event: Event) -> None:
        what = {"appear": "appears", "merge": f"merges into {event.other}", "split": f"splits from {event.other}"}
        show(f"item {event.seen:>5}: cluster {event.cluster} {what[event.kind]}, such as {event.examples[0]}")

    say(f"Streaming {len(chosen)} pictures of 8 x 8 pixels: the zeros, then the ones, and so on. No labels are given.")
    with Pipeline(options.state, continuity=True, on_event=show_event, **shared.backbone(options)) as pipeline:
        for _ in pipeline.run(items):
            pass
        found = {result.id: -1 if result.cluster is None else result.cluster for result in pipeline.export()}
        score = accuracy(np.array(list(truth.values())), np.array([found[id] for id in truth]))
        show(f"{counted(pipeline.n_clusters, 'cluster')} for 10 digits; accuracy {score:.3f}")
        write_report(pipeline, options.output)
    say(f"Open {options.output} to see them. Then try your own pictures: artstream cluster FOLDER")
