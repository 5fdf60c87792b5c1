"""Opening a state of any released format as the present one.

A writer migrates the file in one transaction. A reader leaves the file alone: it writes the same tables to its
connection's temporary schema, where they hide those of the file.
"""

import os

from artstream.store import schema
from artstream.store.database import Database

_NEW_TABLES = ["corrections", "clusters", "aliases", "names", "anchors", "counters", "facts", "arrays"]


def open_state(path: str | os.PathLike[str] | None, *, writer: bool) -> Database:
    database = Database(path, writer=writer)
    try:
        if _format(database) < schema.FORMAT:
            with database.transaction(writing=writer):
                if _format(database) < schema.FORMAT:  # a writer may have migrated it meanwhile
                    _from_format_1(database, in_place=writer)
    except BaseException:
        database.close()
        raise
    return database


def follow_migration(database: Database) -> None:
    """For a reader: drop its temporary tables once a writer has migrated the file."""
    if database.one("SELECT 1 FROM temp.sqlite_master") and _format(database) == schema.FORMAT:
        database.all("DROP VIEW temp.vectors")
        for table in _NEW_TABLES:
            database.all(f"DROP TABLE temp.{table}")


def _format(database: Database) -> int:
    return database.one("PRAGMA main.user_version")[0]


def _from_format_1(database: Database, *, in_place: bool) -> None:
    from artstream.store import format_1  # it needs NumPy

    old = format_1.read(database)
    database.define_function(schema.vector_checksum)
    checksum = "vector_checksum(row, CAST(vector AS BLOB))"
    if in_place:
        statements = [
            "DROP TABLE facts",
            "DROP TABLE arrays",
            "ALTER TABLE vectors ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0",
            f"UPDATE vectors SET checksum = {checksum}",
            f"PRAGMA user_version = {schema.FORMAT}",
        ]
    else:
        statements = [
            f"CREATE TEMP VIEW vectors AS SELECT row, digest, vector, {checksum} AS checksum FROM main.vectors"
        ]
    for statement in (*statements, *schema.creation(_NEW_TABLES, "main" if in_place else "temp")):
        database.all(statement)
    format_1.write(old, database)
