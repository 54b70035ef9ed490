"""Doris's types: their names, and the values in their bytes. Nothing here comes from laketail."""

import base64
import datetime as dt
import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any


def token(text: str) -> str:
    return "$" + base64.b64encode(text.encode()).decode()


@dataclass
class DorisType:
    name: str
    shape: str
    decode: Callable[[bytes], Any] = bytes
    width: int = 0
    children: Mapping[str, "DorisType"] = field(default_factory=dict)

    def spelled(self, field_name: Callable[[str], str] = str) -> str:
        prefixes = [f"{field_name(name)}:" if self.shape == "struct" else "" for name in self.children]
        inner = map(str.__add__, prefixes, (child.spelled(field_name) for child in self.children.values()))
        return f"{self.name}<{','.join(inner)}>" if self.children else self.name

    def layout(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "width": self.width,
            "children": [c.layout() for c in self.children.values()],
        }

    def values(self, column: Mapping[str, Any]) -> list[Any]:
        """Of a column as the Java host copied it. Null rows are decoded too, as a BE computes on them."""
        nulls, data, offsets = (bytes.fromhex(column.get(part, "")) for part in ("nulls", "data", "offsets"))
        children = zip(self.children.values(), column.get("children", []), strict=True)
        inner = [child.values(copied) for child, copied in children]
        ends = [end for (end,) in struct.iter_unpack("<i" if self.shape == "string" else "<q", offsets)]
        spans = [slice(*pair) for pair in itertools.pairwise([0, *ends])]
        match self.shape:
            case "fixed":
                values = [self.decode(data[at : at + self.width]) for at in range(0, len(data), self.width)]
            case "string":
                values = [self.decode(data[span]) for span in spans]
            case "varbinary":
                values = [bytes.fromhex(value) for value in column["values"]]
            case "array":
                values = [inner[0][span] for span in spans]
            case "map":
                values = [list(zip(inner[0][span], inner[1][span], strict=True)) for span in spans]
            case _:
                values = [dict(zip(self.children, row, strict=True)) for row in zip(*inner, strict=True)]
                assert not any(nulls[n] and value is not None for f in inner for n, value in enumerate(f))
        return [(value, None)[null] for value, null in zip(values, nulls, strict=True)]


def whole(name: str, width: int, meaning: Callable[[int], Any] = int) -> DorisType:
    return DorisType(name, "fixed", lambda data: meaning(int.from_bytes(data, "little", signed=True)), width)


def decimal(name: str, width: int, precision: int, scale: int) -> DorisType:
    return whole(f"{name}({precision},{scale})", width, lambda unscaled: Decimal(f"{unscaled}e-{scale}"))


def _fields(packed: int, shifts: Sequence[int]) -> list[Any]:
    return [packed % (1 << above) >> shift for above, shift in itertools.pairwise([63, *shifts])]


def _v2(packed: int) -> dt.datetime:
    return dt.datetime(*_fields(packed, [46, 42, 37, 32, 26, 20, 0]))


def _v1(packed: int, kind: int) -> dt.datetime:
    assert packed % 16 == kind << 1
    return dt.datetime(*_fields(packed, [48, 40, 32, 24, 16, 4]))


def text(name: str = "string") -> DorisType:
    return DorisType(name, "string", bytes.decode)


def datetime(scale: int) -> DorisType:
    return whole(f"datetimev2({scale})", 8, _v2)


def timestamptz(scale: int) -> DorisType:
    return whole(f"timestamptz({scale})", 8, lambda packed: _v2(packed).replace(tzinfo=dt.UTC))


def array(element: DorisType) -> DorisType:
    return DorisType("array", "array", children={"element": element})


def map_(key: DorisType, value: DorisType) -> DorisType:
    return DorisType("map", "map", children={"key": key, "value": value})


def row(fields: Mapping[str, DorisType]) -> DorisType:
    return DorisType("struct", "struct", children=fields)


BOOLEAN = whole("boolean", 1, {0: False, 1: True}.__getitem__)
INT, BIGINT = whole("int", 4), whole("bigint", 8)
FLOAT = DorisType("float", "fixed", lambda data: struct.unpack("<f", data)[0], 4)
DOUBLE = DorisType("double", "fixed", lambda data: struct.unpack("<d", data)[0], 8)
RAW_STRING, VARBINARY = DorisType("string", "string"), DorisType("varbinary(2147483647)", "varbinary")
DATE = whole("datev2", 4, lambda packed: dt.date(*_fields(packed, [9, 5, 0])))
DATE_V1 = whole("datev1", 8, lambda packed: _v1(packed, kind=2).date())
DATETIME_V1 = whole("datetimev1", 8, lambda packed: _v1(packed, kind=3))
TIMESTAMP_NS = whole("timestamp_ns", 8)


def column_lists(columns: Mapping[str, DorisType], *, encoded: bool = False) -> dict[str, str]:
    """What a BE adds to a range's keys. It sends the plain lists in either case."""
    lists = {
        "required_fields": ",".join(columns),
        "columns_types": "#".join(type_.spelled() for type_ in columns.values()),
    }
    if encoded:
        lists["required_fields_base64"] = ",".join(map(token, columns))
        lists["columns_types_base64"] = ",".join(token(type_.spelled(token)) for type_ in columns.values())
    return lists
