"""The tables of a state. docs/state.md says what each column holds."""

import zlib

FORMAT = 2
APPLICATION = 0x41525453  # "ARTS"

TABLES = {
    "items": """
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, row INTEGER NOT NULL, novelty REAL NOT NULL,
        meta TEXT, file TEXT, origin TEXT, stamp BLOB, earlier TEXT""",
    "vectors": """
        row INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL,
        checksum INTEGER NOT NULL DEFAULT 0""",
    "thumbnails": "row INTEGER PRIMARY KEY, jpeg BLOB NOT NULL",
    "failures": "id TEXT PRIMARY KEY, error TEXT NOT NULL",
    "events": """
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, cluster INTEGER NOT NULL, other INTEGER,
        seen INTEGER NOT NULL, examples TEXT NOT NULL""",
    "corrections": """
        number INTEGER PRIMARY KEY, call INTEGER NOT NULL, verb TEXT NOT NULL, seen INTEGER NOT NULL,
        item INTEGER, other_item INTEGER, cluster INTEGER, other_cluster INTEGER, name TEXT, created INTEGER,
        scope INTEGER, other_scope INTEGER, surprising INTEGER NOT NULL, confirms INTEGER NOT NULL,
        replaced_by INTEGER""",
    "clusters": "id INTEGER PRIMARY KEY, seen INTEGER NOT NULL",
    "aliases": "cluster INTEGER PRIMARY KEY, target INTEGER NOT NULL, by_user INTEGER NOT NULL",
    "names": "cluster INTEGER PRIMARY KEY, name TEXT NOT NULL",
    "anchors": "cluster INTEGER NOT NULL, row INTEGER NOT NULL, correction INTEGER",
    "counters": "name TEXT PRIMARY KEY, value INTEGER NOT NULL, checksum INTEGER NOT NULL",
    "facts": "name TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL",
    "arrays": "name TEXT PRIMARY KEY, data BLOB NOT NULL",
    "inbox": "number INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT NOT NULL, reply TEXT",
}
INDEXES = (("items", "row"), ("corrections", "item"), ("corrections", "other_item"), ("anchors", "correction"))
COUNTERS = ("rows", "items", "clusters", "corrections", "revisions", "snapshots")
"""How many of each there have ever been. `revisions` are of the log of corrections."""


def creation(tables: list[str], schema: str = "main") -> list[str]:
    """The statements that create these tables and their indexes."""
    return [f"CREATE TABLE {schema}.{table} ({TABLES[table]})" for table in tables] + [
        f"CREATE INDEX {schema}.{table}_by_{column} ON {table} ({column})"
        for table, column in INDEXES
        if table in tables
    ]


def value_checksum(name: str, value: object) -> int:
    """Of a fact's JSON or a counter: the CRC-32 of NAME=VALUE."""
    return zlib.crc32(f"{name}={value}".encode(errors="replace"))


def vector_checksum(row: int, vector: bytes) -> int:
    """The CRC-32 of a vector, started from its row, so that one in the wrong row fails too."""
    return zlib.crc32(vector, row)


def script() -> str:
    """Makes an empty state."""
    zeros = ", ".join(f"('{name}', 0, {value_checksum(name, 0)})" for name in COUNTERS)
    header = f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {FORMAT}"
    return ";\n".join([*header, *creation(list(TABLES)), f"INSERT INTO counters VALUES {zeros};"])
