"""One read, and who is timed on it."""

from dataclasses import dataclass, field
from typing import Any

NATIVE_DOORS = ["laketail", "laketail_c", "laketail_adbc", "laketail_cli"]
JAVA_DOORS = ["laketail_java", "laketail_plugin"]
#: They are given the lake without its tail.
READS_NO_TAIL = {"paimon", "duckdb", "laketail_lake"}


@dataclass
class Workload:
    name: str
    readers: list[str]
    #: What every reader is sent.
    request: dict[str, Any] = field(repr=False)
    #: The same read as ranges whose driver is laketail.
    adbc_ranges: list[dict[str, str]] = field(repr=False)
    #: How many times more than usual it is timed, for one that is over in a moment.
    repeats: int = 1
    #: The host settings of the readers that spill.
    spill_settings: dict[str, str] = field(default_factory=dict)
    #: Whether it is also cancelled at moments all through a read.
    is_cancelled: bool = False

    def request_for(self, reader: str, run: int) -> dict[str, Any]:
        """No two calls may have the same `run`."""
        if reader == "laketail_lake":
            lake = [range_ for range_ in self.request["ranges"] if "lake.split" in range_]
            ranges = [{**range_, "fluss.range_type": "LAKE"} for range_ in lake]
            return {**self.request, "ranges": ranges, "plans": False}
        if reader.startswith("laketail_spilled"):
            return {**self.request, "settings": self.spill_settings}
        if reader == "laketail_adbc":
            # That door has one host for good. A cluster whose address is listed once more shares nothing.
            more = (
                "" if self.request["warm"] or "address" not in self.request else f",{self.request['address']}"
            )
            ranges = [{**range_, "uri": range_["uri"] + more * run} for range_ in self.adbc_ranges]
            return {**self.request, "ranges": ranges}
        return self.request
