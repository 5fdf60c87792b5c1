"""What the log of corrections demands, by logic alone.

Entries are added in order. One that speaks of the same thing as an earlier entry, and differs from it, replaces it. One
that cannot hold together with entries about other things is a conflict.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from artstream.corrections.entry import Correction

type Routes = dict[int, Correction | None]
"""The rows that are linked to a starting row, each with the link by which a breadth-first search reached it."""


class Conflict(Exception):
    """The entries that a new one contradicts, oldest first."""

    def __init__(self, chain: Iterable[Correction]) -> None:
        self.chain = sorted(set(chain), key=lambda entry: entry.number)


class Constraints:
    """Invariant: some labelling satisfies all of them, given that new clusters may be opened."""

    def __init__(self) -> None:
        self.moves: dict[int, Correction] = {}  # by row
        self.rejections: dict[int, list[Correction]] = defaultdict(list)  # by row
        self.pairs: dict[int, dict[int, Correction]] = defaultdict(dict)  # links and separations, by each row
        self.splits: list[Correction] = []
        self.merged_into: dict[int, int] = {}
        self.replaced: dict[int, int] = {}  # an entry's number, and that of the entry that replaced it
        self._merges: dict[int, Correction] = {}  # those in force, by the id that joined
        self._namings: dict[int, Correction] = {}  # by cluster
        self._confirmations: dict[int, Correction] = {}  # by cluster

    def resolve(self, cluster: int) -> int:
        """The id that a cluster goes by, following users' merges."""
        while cluster in self.merged_into:
            cluster = self.merged_into[cluster]
        return cluster

    def names(self) -> dict[int, str]:
        """A merged cluster keeps its own name, or else takes that of a part. Of two equal names, the later stays."""
        namings = sorted(self._namings.values(), key=lambda entry: entry.number)
        own_last = sorted(namings, key=lambda entry: entry.clusters[0] not in self.merged_into)
        shown = {self.resolve(entry.clusters[0]): entry for entry in own_last}
        by_name = {
            str(entry.name).casefold(): (cluster, str(entry.name))
            for cluster, entry in sorted(shown.items(), key=lambda pair: pair[1].number)
        }
        return dict(by_name.values())

    def latest_merge(self, cluster: int) -> Correction | None:
        """The last of the merges that made this cluster."""
        merges = (entry for entry in self._merges.values() if self.resolve(entry.clusters[0]) == cluster)
        return max(merges, key=lambda entry: entry.number, default=None)

    def destination(self, move: Correction) -> int:
        return self.resolve(move.clusters[0])

    def forbidden(self, rejection: Correction) -> set[int]:
        """The cluster that an item was rejected from, and the parts that have been split off it since."""
        clusters = {self.resolve(rejection.clusters[0])}
        for split in self.splits:
            if split.number > rejection.number and self.resolve(split.clusters[0]) in clusters:
                assert split.created is not None
                clusters.add(self.resolve(split.created))
        return clusters

    def separations(self, row: int) -> Iterator[tuple[int, Correction]]:
        return ((other, entry) for other, entry in self.pairs.get(row, {}).items() if entry.verb == "separate")

    def linked(self, row: int) -> Routes:
        routes: Routes = {row: None}
        queue = deque([row])
        while queue:
            for other, entry in self.pairs.get(queue.popleft(), {}).items():
                if entry.verb == "link" and other not in routes:
                    routes[other] = entry
                    queue.append(other)
        return routes

    def add(self, entry: Correction) -> None:
        """Raises `Conflict`, and then changes nothing."""
        try:
            if entry.rows:
                superseded = self._add_about_items(entry)
            elif entry.verb in ("name", "confirm"):
                superseded = self._replace_in(self._namings if entry.verb == "name" else self._confirmations, entry)
            else:
                superseded = self._add_merge(entry) if entry.verb == "merge" else self._add_split(entry)
        except Conflict as conflict:
            raise Conflict(other for other in conflict.chain if other is not entry) from None
        self.replaced.update((earlier.number, entry.number) for earlier in superseded)

    @staticmethod
    def _replace_in(by_cluster: dict[int, Correction], entry: Correction) -> list[Correction]:
        earlier = by_cluster.get(entry.clusters[0])
        by_cluster[entry.clusters[0]] = entry
        return [earlier] if earlier else []

    def _add_merge(self, entry: Correction) -> list[Correction]:
        keep, drop = entry.clusters
        halves = [
            split
            for split in self.splits
            if split.number not in self.replaced
            and split.created is not None
            and {self.resolve(split.clusters[0]), self.resolve(split.created)} == {keep, drop}
        ]
        self._redirect(drop, keep)
        self._merges[drop] = entry
        return halves

    def _add_split(self, entry: Correction) -> list[Correction]:
        """The part that a merge had brought in leaves again under the new id, with its name and its moved items."""
        assert entry.created is not None
        if not entry.reverses_merge:
            self.splits.append(entry)
            return []
        if entry.clusters[1] not in self._merges:  # that merge is suspended
            raise Conflict(())
        self._redirect(entry.clusters[1], entry.created)
        self.splits.append(entry)
        return [self._merges.pop(entry.clusters[1])]

    def _redirect(self, cluster: int, target: int) -> None:
        """Let `cluster` resolve to `target`, provided that every move can then still hold."""
        before = dict(self.merged_into)
        self.merged_into[cluster] = target
        checked: set[int] = set()
        try:
            for row in self.moves:
                if row not in checked and (self.pairs.get(row) or self.rejections.get(row)):
                    checked.update(self._check(row))
        except Conflict:
            self.merged_into = before
            raise

    def _add_about_items(self, entry: Correction) -> list[Correction]:
        if min(entry.rows) < 0 or (entry.verb == "separate" and entry.rows[0] == entry.rows[1]):
            raise Conflict(())
        if entry.verb == "link" and entry.rows[0] == entry.rows[1]:  # exact copies are together anyway
            return []
        superseded = self._about_the_same_thing(entry)
        for earlier in superseded:
            self._remove(earlier)
        # Nothing can conflict with a statement about a row that is free, which spares searching a long chain of links.
        is_safe = not all(self.pairs.get(row) or row in self.moves or self.rejections.get(row) for row in entry.rows)
        self._insert(entry)
        try:
            if not is_safe:
                self._check(entry.rows[0])
        except Conflict:
            self._remove(entry)
            for earlier in superseded:
                self._insert(earlier)
            raise
        return superseded

    def _about_the_same_thing(self, entry: Correction) -> list[Correction]:
        """An earlier entry on the same pair; an earlier move; or one on the same item and cluster."""
        row = entry.rows[0]
        if len(entry.rows) == 2:
            pair = self.pairs.get(row, {}).get(entry.rows[1])
            return [pair] if pair else []
        cluster, move = self.resolve(entry.clusters[0]), self.moves.get(row)
        rejections = self.rejections.get(row, [])
        if entry.verb == "move":
            return [*filter(None, [move]), *(earlier for earlier in rejections if cluster in self.forbidden(earlier))]
        return [earlier for earlier in (move, *rejections) if earlier and self.destination(earlier) == cluster]

    def _insert(self, entry: Correction) -> None:
        first, last = entry.rows[0], entry.rows[-1]
        if entry.verb == "move":
            self.moves[first] = entry
        elif entry.verb == "reject":
            self.rejections[first].append(entry)
        else:
            self.pairs[first][last] = self.pairs[last][first] = entry

    def _remove(self, entry: Correction) -> None:
        first, last = entry.rows[0], entry.rows[-1]
        if entry.verb == "move":
            del self.moves[first]
        elif entry.verb == "reject":
            self.rejections[first].remove(entry)
        else:
            del self.pairs[first][last], self.pairs[last][first]

    def _check(self, row: int) -> Routes:
        """Raise `Conflict` unless the rows linked to this one can share a cluster. Returns those rows."""
        group = self.linked(row)
        apart = [(member, other, entry) for member in group for other, entry in self.separations(member)]
        for member, other, separation in apart:
            if other in group:
                raise Conflict([separation, *self._links_between(member, other)])
        moves = [self.moves[member] for member in group if member in self.moves]
        if not moves:
            return group
        move, cluster = moves[0], self.destination(moves[0])
        rejections = [entry for member in group for entry in self.rejections.get(member, ())]
        opposed = [entry for entry in moves if self.destination(entry) != cluster]
        opposed += [entry for entry in rejections if cluster in self.forbidden(entry)]
        if opposed:
            raise Conflict([move, opposed[0], *self._links_between(move.rows[0], opposed[0].rows[0])])
        for member, other, separation in apart:
            theirs = next((self.moves[far] for far in self.linked(other) if far in self.moves), None)
            if theirs and self.destination(theirs) == cluster:
                links = self._links_between(move.rows[0], member) + self._links_between(theirs.rows[0], other)
                raise Conflict([move, theirs, separation, *links])
        return group

    def _links_between(self, start: int, goal: int) -> list[Correction]:
        """The shortest chain of links between two rows of one group."""
        routes, chain = self.linked(start), []
        while link := routes[goal]:
            chain.append(link)
            goal = link.rows[0] if goal == link.rows[1] else link.rows[1]
        return chain
