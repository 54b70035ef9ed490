"""A Python host of the C ABI, through ctypes. Batches are imported by pyarrow."""

import ctypes
import enum
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import byref, c_bool, c_char_p, c_int32, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from . import LIBRARY

Properties = Mapping[str, str]

_library = ctypes.CDLL(str(LIBRARY))
_library.laketail_error_message.restype = c_char_p
_LogFn = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
_MemoryFn = ctypes.CFUNCTYPE(c_bool, c_void_p, ctypes.c_int64)
_ArrowStruct = c_uint64 * 10
_RELEASE_OF_ARRAY = 8


class Code(enum.IntEnum):
    INVALID_INPUT = 1
    NOT_FOUND = 2
    UNSUPPORTED = 3
    PERMISSION_DENIED = 4
    UNAVAILABLE = 5
    STALE = 6
    CORRUPT = 7
    LIMIT_EXCEEDED = 8
    CANCELLED = 9
    INTERNAL = 10


class LaketailError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"{code.name}: {message}")
        self.code = code


class _Pair(ctypes.Structure):
    _fields_ = (("key", c_char_p), ("value", c_char_p))


class _Counter(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_uint64))


class _PlanInfo(ctypes.Structure):
    _fields_ = (("range_count", c_size_t), ("limit", c_uint64), ("is_count", c_bool))


def call(name: str, *arguments: object) -> None:
    """Calls `laketail_<name>` and raises the error that it returns."""
    function = getattr(_library, f"laketail_{name}")
    function.restype = c_void_p
    if error := c_void_p(function(*arguments)):
        code, message = _library.laketail_error_code(error), _library.laketail_error_message(error)
        _library.laketail_error_free(error)
        raise LaketailError(Code(code), message.decode())


def _pairs(properties: Properties | None) -> tuple[object, c_size_t]:
    pairs = [_Pair(key.encode(), value.encode()) for key, value in (properties or {}).items()]
    return (_Pair * len(pairs))(*pairs), c_size_t(len(pairs))


@dataclass
class Plan:
    schema: pa.Schema
    ranges: list[dict[str, str]]
    limit: int | None
    is_count: bool

    @property
    def kinds(self) -> list[str]:
        return [range_["fluss.range_type"] for range_ in self.ranges]


@dataclass
class Memory:
    """What a host has been told of."""

    refuses: Callable[[int], bool]
    in_use: int = 0
    peak: int = 0

    def change(self, _: object, change: int) -> bool:
        if change > 0 and self.refuses(self.in_use + change):
            return False
        self.in_use += change
        self.peak = max(self.peak, self.in_use)
        return True


class Host:
    def __init__(self, *, keep_log: bool = False, **settings: str) -> None:
        self.log: list[tuple[int, str]] = []
        log = self.log
        callback = _LogFn(lambda _, level, line: log.append((level, line.decode()))) if keep_log else None
        self.handle = c_void_p()
        call("host_new", *_pairs(settings), callback, None, byref(self.handle))
        # They are passed along only so that they outlive the handle.
        self._callbacks: list[object] = [callback]
        self.close = weakref.finalize(
            self, lambda handle, _: _library.laketail_host_free(handle), self.handle, self._callbacks
        )

    def observe_memory(self, refuses: Callable[[int], bool] = lambda _: False) -> Memory:
        """`refuses` gets the bytes that would be in use."""
        memory = Memory(refuses)
        self._callbacks.append(_MemoryFn(memory.change))
        call("host_observe_memory", self.handle, self._callbacks[-1], None)
        return memory

    def query(
        self, uri: str, sql: str, threads: int = 1, options: Properties | None = None
    ) -> pa.RecordBatchReader:
        plan, stream = c_void_p(), _ArrowStruct()
        call("plan_new", self.handle, uri.encode(), sql.encode(), *_pairs(options), byref(plan))
        try:
            call("plan_execute", self.handle, plan, c_size_t(threads), stream)
        finally:
            _library.laketail_plan_free(plan)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def plan(self, uri: str, sql: str, options: Properties | None = None) -> Plan:
        plan, info, schema = c_void_p(), _PlanInfo(), _ArrowStruct()
        call("plan_new", self.handle, uri.encode(), sql.encode(), *_pairs(options), byref(plan))
        call("plan_info", plan, byref(info), schema)
        ranges = []
        for index in range(info.range_count):
            pairs, count = ctypes.POINTER(_Pair)(), c_size_t()
            call("plan_range", plan, c_size_t(index), byref(pairs), byref(count))
            ranges.append({pair.key.decode(): pair.value.decode() for pair in pairs[: count.value]})
        _library.laketail_plan_free(plan)
        limit = None if info.limit == 2**64 - 1 else info.limit
        return Plan(pa.Schema._import_from_c(ctypes.addressof(schema)), ranges, limit, info.is_count)


def _free_scanner(handle: c_void_p, outliving: list[object]) -> None:
    _library.laketail_scanner_free(handle)
    outliving.clear()


class Scanner:
    def __init__(self, host: Host, properties: Properties | None = None) -> None:
        self.handle = c_void_p()
        self.schema: pa.Schema = None
        call("scanner_new", host.handle, *_pairs(properties), byref(self.handle))
        self._outliving: list[object] = [host]
        self.close = weakref.finalize(self, _free_scanner, self.handle, self._outliving)

    def observe_memory(self, refuses: Callable[[int], bool] = lambda _: False) -> Memory:
        """As the host's, for this scanner alone."""
        memory = Memory(refuses)
        self._outliving.append(_MemoryFn(memory.change))
        call("scanner_observe_memory", self.handle, self._outliving[-1], None)
        return memory

    def open(self, range_: Properties) -> pa.Schema:
        schema = _ArrowStruct()
        call("scanner_open", self.handle, *_pairs(range_), schema)
        self.schema = pa.Schema._import_from_c(ctypes.addressof(schema))
        return self.schema

    def next(self) -> pa.RecordBatch | None:
        array = _ArrowStruct()
        call("scanner_next", self.handle, array)
        if not array[_RELEASE_OF_ARRAY]:
            return None
        return pa.RecordBatch._import_from_c(ctypes.addressof(array), self.schema)

    def batches(self, ranges: Iterable[Properties]) -> Iterator[pa.RecordBatch]:
        for range_ in ranges:
            self.open(range_)
            while (batch := self.next()) is not None:
                batch.validate(full=True)
                yield batch

    def rows(self, ranges: Iterable[Properties]) -> list[tuple[Any, ...]]:
        return [row for batch in self.batches(ranges) for row in rows_of(batch)]

    def request_schema(self, schema: pa.Schema | None) -> None:
        if schema is None:
            return call("scanner_request_schema", self.handle, None)
        exported = _ArrowStruct()
        schema._export_to_c(ctypes.addressof(exported))
        call("scanner_request_schema", self.handle, exported)
        # Importing it again is pyarrow's way to release it.
        pa.Schema._import_from_c(ctypes.addressof(exported))

    def set_batch_rows(self, rows: int) -> None:
        call("scanner_set_batch_rows", self.handle, c_size_t(rows))

    def close_range(self) -> None:
        call("scanner_close_range", self.handle)

    def cancel(self) -> None:
        call("scanner_cancel", self.handle)

    def counters(self) -> dict[str, int]:
        counters, count = (_Counter * 64)(), c_size_t()
        call("scanner_counters", self.handle, counters, c_size_t(len(counters)), byref(count))
        return {counter.name.decode(): counter.value for counter in counters[: count.value]}


def rows_of(batch: pa.RecordBatch | pa.Table) -> list[tuple[Any, ...]]:
    if not batch.num_columns:
        return [()] * int(batch.num_rows)
    return list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
