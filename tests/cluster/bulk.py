"""A large primary-key table, and a model of it. `Bulk.java` writes by the same rule."""

from dataclasses import dataclass, field

from .table import Table

BULK_COLUMNS = {"id": "BIGINT", "stamp": "BIGINT", "text": "STRING"}
#: A row's text is its stamp plus 10^9, twenty times.
ROW_BYTES = 220


@dataclass
class Bulk:
    table: Table
    keys: int
    #: The stamp of each live key.
    stamps: dict[int, int] = field(default_factory=dict)
    _written: int = 0

    def change(self, count: int) -> None:
        """Any `keys` changes in a row touch each key once, in a scattered order."""
        start, self._written = self._written, self._written + count
        self.table.call("bulk", keys=self.keys, start=start, stop=self._written)
        for stamp in range(start, self._written):
            if stamp % 23:
                self.stamps[stamp * 7919 % self.keys] = stamp
            else:
                self.stamps.pop(stamp * 7919 % self.keys, None)
