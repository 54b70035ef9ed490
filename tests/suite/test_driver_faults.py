"""Drivers that block, fail or return odd memory."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from hosts.c_abi import Code, Scanner
from support import fails, wait_until

ONE_READ = ["execute", "release stream", "release statement", "release connection"]


def test_options_come_in_doris_order_and_a_database_is_reused(faulty):
    path, scanner = faulty.build(), Scanner(faulty.host)
    options = {"adbc.b": "", "adbc.adbc.a": "1", "password": "p", "username": "u", "ignored": "1"}
    assert scanner.rows([faulty.range(path, **options)] * 2) == [(1,), (1,)]
    sets = ["set uri", "set username", "set password", "set adbc.adbc.a", "set adbc.b"]
    assert faulty.calls() == sets + ONE_READ * 2
    scanner.rows([faulty.range(path, **{**options, "password": "other"})])
    assert scanner.counters()["AdbcDatabasesOpened"] == 2
    scanner.close()
    del faulty.host
    wait_until(lambda: faulty.calls().count("release database") == 2)


def test_a_database_that_fails_to_open_is_released(faulty):
    with fails(Code.INVALID_INPUT, "`adbc.refused`"):
        faulty.read(faulty.build(), **{"adbc.refused": "1"})
    assert faulty.calls() == ["set uri", "set adbc.refused", "release database"]


def test_cancel_reaches_a_driver_that_blocks_in_execute(faulty):
    scanner, range_ = Scanner(faulty.new_host(stall_timeout="1h")), faulty.range(faulty.build(), "block")
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(scanner.open, range_)
        wait_until(lambda: "execute" in faulty.calls())
        scanner.cancel()
        with fails(Code.CANCELLED):
            blocked.result()
    wait_until(lambda: faulty.calls()[-3:] == ["cancelled", "release statement", "release connection"])


def test_the_stall_timeout_reaches_the_driver_too(faulty):
    path, scanner = faulty.build(), Scanner(faulty.new_host(stall_timeout="500ms"))
    with fails(Code.UNAVAILABLE, "stall_timeout"):
        scanner.open(faulty.range(path, "block"))
    wait_until(lambda: "cancelled" in faulty.calls())


def test_a_call_that_cannot_be_cancelled_is_left_behind(faulty):
    gate, scanner = faulty.home / "gate", Scanner(faulty.new_host(stall_timeout="500ms"))
    range_ = faulty.range(faulty.build(), **{"adbc.hang": str(gate)})
    for _ in range(2):
        with fails(Code.UNAVAILABLE, "stall_timeout"):
            scanner.open(range_)
    # The second range did not queue behind the first.
    assert faulty.calls().count("set adbc.hang") == 2
    gate.touch()
    wait_until(lambda: faulty.calls().count("release database") == 2)
    assert "execute" not in faulty.calls()
    assert scanner.rows([range_]) == [(1,)]


def test_decimals_aligned_to_8_bytes(faulty):
    expected = [(price, {"price": price}) for price in (Decimal("1.25"), Decimal("-3.00"))]
    assert faulty.read(faulty.build(), sql="decimals") == expected


def test_a_stream_that_fails_or_lies(faulty):
    path = faulty.build()
    with fails(Code.UNAVAILABLE, "stream failed: Input/output error"):
        faulty.read(path, sql="fail without a message")
    with fails(Code.CORRUPT, "column `value`"):
        faulty.read(path, sql="bad offsets")


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"uri": " "}, Code.INVALID_INPUT, "`uri`"),
        ({"query_sql": ""}, Code.INVALID_INPUT, "exactly one of"),
        ({"partition_descriptor": "AA=="}, Code.INVALID_INPUT, "exactly one of"),
        ({"query_sql": "", "partition_descriptor": "?"}, Code.INVALID_INPUT, "Base64"),
        (
            {"query_sql": "", "partition_descriptor": "AA=="},
            Code.UNSUPPORTED,
            "ReadPartition.*not implemented",
        ),
        ({"required_fields": "absent"}, Code.STALE, "`absent`"),
    ],
)
def test_a_bad_range_is_named(faulty, change, code, named):
    with fails(code, named):
        faulty.read(faulty.build(), **change)
