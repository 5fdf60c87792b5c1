"""Making the memory's labels obey every correction exactly, whatever the models prefer."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from artstream.continual.corrections import node_of
from artstream.continual.identity import Change
from artstream.continual.memory import NONE
from artstream.continual.model import Model


def enforce(model: Model, nodes: Iterable[int] | None = None) -> None:
    """Place the groups of these nodes, or all groups, one after another; each avoids those that are already placed.

    A group goes to the cluster that it was moved to; else where most of it is; else to the cluster that the
    read-out likes best. Where none of these is allowed, it opens a cluster.
    """
    closure, memory, table = model.closure, model.memory, model.memory.table
    roots = list(closure.groups if nodes is None else dict.fromkeys(map(closure.root, nodes)))
    if not roots:
        return
    readout = model.current_readout() if nodes is None else None
    if nodes is None:
        roots.sort(key=lambda root: (closure.home(root) is None, -len(closure.group(root))))
    waiting = set(roots)

    def home(root: int) -> int | None:
        node = closure.home(root)
        return None if node is None else model.ids.resolve(node_of(node))

    for root in roots:
        waiting.remove(root)
        if not (rows := closure.rows(root)):
            continue
        places, cluster = memory.places(rows), home(root)
        if cluster is None:
            homes = {other: home(other) for other in closure.barred(root)}
            placed = [other for other, there in homes.items() if there is None and other not in waiting]
            taken = {NONE, *homes.values(), *table["cluster"][memory.places(placed)].tolist()}
            options = [option for option, _ in Counter(table["cluster"][places].tolist()).most_common()]
            if taken.issuperset(options) and (readout := readout or model.current_readout()):
                options = [model.ids.resolve(option) for option in readout.preferences(memory.vectors[places])]
            cluster = next((option for option in options if option not in taken), None)
        if cluster is None:
            cluster = model.ids.new()
            model.announce(Change("appear", cluster), rows[:5])
        place(model, places, cluster)


def place(model: Model, places: np.ndarray, cluster: int) -> None:
    """Put rows in a cluster. Those without a piece get one of their own, so that the read-out sees them."""
    table = model.memory.table
    table["cluster"][places] = cluster
    bare = places[table["piece"][places] == NONE]
    table["piece"][bare] = model.next_piece + np.arange(len(bare))
    model.next_piece += len(bare)
    model.touch()
