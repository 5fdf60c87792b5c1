from itertools import product

import numpy as np
import pytest
from making import blobs

from artstream.grouping.metric import axes_for
from artstream.grouping.proposal import propose
from artstream.grouping.tree import Tree
from artstream.numeric.arrays import compact, crosstab, unit
from artstream.replay.metrics import accuracy

LEAVES = 7


def random_tree(random):
    """A tree, and the leaves under each of its nodes."""
    under, roots, children = [{leaf} for leaf in range(LEAVES)], list(range(LEAVES)), []
    while len(roots) > 1:
        a, b = (roots.pop(random.integers(len(roots))) for _ in range(2))
        children.append((a, b))
        roots.append(len(under))
        under.append(under[a] | under[b])
    return Tree(random.permutation(np.arange(40) % LEAVES), np.array(children)), under


def cuts(tree, node):
    yield [node]
    if node >= LEAVES:
        yield from (a + b for a, b in product(*(cuts(tree, child) for child in tree.children[node - LEAVES])))


@pytest.mark.parametrize("seed", range(10))
def test_the_best_cut_and_the_crossings_equal_a_full_search(seed):
    random = np.random.default_rng(seed)
    (tree, under), scores = random_tree(random), random.normal(size=LEAVES - 1)
    rows_under = [np.isin(tree.leaves, list(leaves)) for leaves in under]
    gains = [score * min(rows_under[c].sum() for c in pair) for score, pair in zip(scores, tree.children, strict=True)]

    def total(cut):
        return sum(gain for join, gain in enumerate(gains) if any(under[LEAVES + join] <= under[n] for n in cut))

    best = max(cuts(tree, len(under) - 1), key=total)
    assert accuracy(np.argmax([rows_under[node] for node in best], axis=0), tree.best_cut(scores)) == 1

    first, second = random.integers(40, size=(2, 200))
    expected = [[np.sum(rows_under[a][first] & rows_under[b][second]) for a, b in (p, p[::-1])] for p in tree.children]
    assert tree.crossings(first, second).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_every_count_is_met_and_pieces_lie_inside_clusters(seed):
    random = np.random.default_rng(seed)
    tree, scores = random_tree(random)[0], random.normal(size=LEAVES - 1)
    for count in range(1, LEAVES + 1):
        labels = tree.cut_into(count, scores)
        pieces = tree.pieces(labels, 5)
        assert labels.max() + 1 == count
        assert pieces.max() + 1 == max(count, 5)
        assert ((crosstab(pieces, labels) > 0).sum(axis=1) == 1).all()


def test_large_tiny_crowded_and_far_apart_kinds_come_out_in_one_stream():
    wide, wide_kinds = blobs(4, [900, 300, 40, 15], width=96, noise=0.05)
    fine, fine_kinds = blobs(24, 25, width=96, noise=0.05)
    families = np.eye(96)[90 + fine_kinds % 3] + 0.35 * np.roll(fine, 10, axis=1)
    X, y = unit(np.vstack([wide, families])).astype(np.float32), compact(np.append(wide_kinds, 4 + fine_kinds))
    X -= X.mean(axis=0)
    assert accuracy(y, propose(X, axes_for(X), np.random.default_rng(0)).labels) > 0.99
