"""What can be said of a state without loading its model. This module loads nothing heavy, so that `info` is quick."""

from typing import Any

from artstream.store.database import Database
from artstream.store.facts import Facts


def describe(database: Database) -> dict[str, Any]:
    facts = Facts(database)
    with database.transaction(writing=False):
        counted = facts.get("sizes") or {"items": 0, "sizes": {}, "exact": True}
        settings, space, refinements = facts.get("settings"), facts.get("space") or {}, facts.get("refinements")
        names = dict(database.all("SELECT cluster, name FROM names"))
        [failed] = database.one("SELECT count(*) FROM failures")
        [corrections] = database.one("SELECT count(*) FROM corrections WHERE replaced_by IS NULL")
        [version] = database.one("PRAGMA main.user_version")
    sizes = {int(cluster): size for cluster, size in counted["sizes"].items()}
    unassigned = sizes.pop(-1, 0)
    clusters = [{"cluster": cluster, "size": size, "name": names.get(cluster)} for cluster, size in sizes.items()]
    return {
        "state": database.path,
        "format": version,
        "items": counted["items"],
        "unassigned": unassigned,
        "failed": failed,
        "clusters": sorted(clusters, key=lambda cluster: (-cluster["size"], cluster["cluster"])),
        "sizes_exact": counted["exact"],
        "backbone": space.get("backbone"),
        "width": space.get("width"),
        "settings": settings,
        "corrections": corrections,
        "refinements": refinements,
    }
