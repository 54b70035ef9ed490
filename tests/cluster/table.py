"""A table in the cluster, with a model of what was written to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .child import Child

Row = tuple[Any, ...]


@dataclass
class Table:
    """`rows` is what a reader must return. It is worked out from the writes alone."""

    client: Child
    servers: Sequence[Child]
    database: str
    table: str
    columns: dict[str, str]
    key: Sequence[str]
    _model: dict[object, Row] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.database}.{self.table}"

    @property
    def rows(self) -> list[Row]:
        width = len(self.columns)
        return [row + (None,) * (width - len(row)) for row in self._model.values()]

    def call(self, command: str, **arguments: object) -> Any:
        return self.client.call(command, database=self.database, table=self.table, **arguments)

    def write(self, changes: Iterable[tuple[str, Row]]) -> None:
        """Applies ("append" | "upsert" | "delete", row) pairs in order."""
        changes = list(changes)
        self.call("write", changes=changes)
        positions = [list(self.columns).index(name) for name in self.key]
        for operation, row in changes:
            key = tuple(row[position] for position in positions) if self.key else object()
            if operation == "delete":
                self._model.pop(key, None)
            else:
                self._model[key] = row

    def put(self, *rows: Row) -> None:
        """Upserts into a primary-key table, or appends to a log table."""
        self.write(("upsert" if self.key else "append", row) for row in rows)

    def delete(self, *rows: Row) -> None:
        """Deletes by key; the columns after the last key column may be left out."""
        self.write(("delete", row) for row in rows)

    def tier(self, *, readable: bool = True, zone: str | None = None) -> None:
        """Moves everything written so far into the lake, as one snapshot written in the time zone `zone`."""
        self.call("tier", readable=readable, zone=zone)

    def snapshot(self) -> None:
        """Takes a KV snapshot of everything written so far."""
        for jvm in self.servers:
            jvm.call("snapshot", database=self.database, table=self.table)

    def lake_files(self) -> list[dict[str, Any]]:
        """The data files that Paimon's Java reader would read."""
        return [file for split in self.call("lake_splits") for file in split["files"]]

    def lake_levels(self) -> list[int]:
        return [file["level"] for file in self.lake_files()]

    def add_column(self, name: str, fluss_type: str) -> None:
        self.call("add_column", name=name, type=fluss_type)
        self.columns[name] = fluss_type

    def drop_partition(self, partition: Mapping[str, str]) -> None:
        """Drops a partition from Fluss. The model keeps its rows, as the lake does."""
        self.call("drop_partition", partition=partition)
        # Fluss's client would go on writing to the id that it knows for this name.
        self.call("reconnect")

    def move_leaders(self) -> int:
        """Hands each bucket whose replicas are in sync to another one, and returns how many there were."""
        moved: int = self.servers[0].call("move_leaders", database=self.database, table=self.table)
        return moved
