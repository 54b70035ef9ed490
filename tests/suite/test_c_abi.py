"""The library as a guest in another process."""

import ctypes
import os
import shutil
import subprocess
import sys

import pytest

from audit import entry_points, exports, hooks
from hosts import LIBRARY, PACKAGE, ROOT, cpp_host
from hosts.c_abi import Code, Host, Scanner, call
from support import fails, open_files, plan_of, wait_until


def test_the_library_exports_exactly_what_is_declared_and_calls_no_hook_of_its_host():
    assert (exports(LIBRARY), hooks(LIBRARY)) == (entry_points(), [])


@pytest.mark.parametrize(
    "definitions",
    [
        {"laketail_DIR": PACKAGE / "lib/cmake/laketail" if PACKAGE else ROOT / "cmake"},
        {"CHECKOUT": ROOT, "LAKETAIL_TARGET_DIR": ROOT / "target"},
    ],
    ids=["find_package", "add_subdirectory"],
)
def test_a_cpp_host_with_a_broken_zstd_under_address_sanitizer(cluster, orders, tmp_path, definitions):
    host = cpp_host.build(tmp_path, **definitions)
    assert "ZSTD_decompressDCtx" in exports(host)
    cpp_host.assert_reads(host, cluster.uri, orders)


@pytest.mark.parametrize("place", ["open", "next"])
def test_a_panic_is_an_error_and_the_next_call_works(host, cluster, orders, capfd, place):
    scanner, ranges = Scanner(host), plan_of(host, cluster, orders).ranges
    with fails(Code.INTERNAL, "panicked: forced"):
        scanner.rows([{**ranges[0], "laketail.force_panic": place}])
    with fails(Code.INTERNAL, "panic"):
        scanner.next()
    assert len(scanner.rows(ranges)) == len(orders.rows)
    assert capfd.readouterr() == ("", "")


def test_calls_out_of_order_and_null_arguments(host, cluster, orders):
    scanner, range_ = Scanner(host), plan_of(host, cluster, orders).ranges[0]
    with fails(Code.INVALID_INPUT, "no range is open"):
        scanner.next()
    with fails(Code.INVALID_INPUT, "at least 1"):
        scanner.set_batch_rows(0)
    with fails(Code.INVALID_INPUT, "`batch` is null"):
        call("scanner_next", scanner.handle, None)
    with fails(Code.INVALID_INPUT, "`scanner` is null"):
        call("scanner_cancel", None)
    with fails(Code.INVALID_INPUT, "`range` is null"):
        call("scanner_open", scanner.handle, None, ctypes.c_size_t(1), None)
    with fails(Code.INVALID_INPUT, "`sql` is not UTF-8"):
        call("plan_new", host.handle, b"", b"\xff", None, ctypes.c_size_t(0), ctypes.byref(ctypes.c_void_p()))
    assert scanner.rows([range_])
    assert scanner.next() is None
    scanner.close_range()
    with fails(Code.INVALID_INPUT, "no range is open"):
        scanner.next()


def test_counters_add_up_over_ranges(host, cluster, orders):
    scanner = Scanner(host)
    batches = list(scanner.batches(plan_of(host, cluster, orders).ranges))
    expected = {
        "RowsReturned": len(orders.rows),
        "BatchesReturned": len(batches),
        "FlussLakeSuppressRangeNum": 3,
        "FlussPkTailRangeNum": 3,
        "FlussLakeFilesOpened": 6,
        "FlussLakeRowsRead": 1000 + 143,
        "FlussUnionTailKeysRead": 100 * 2 + 100 + 20,
        "FlussUnionTailKeysRetained": 200 + 18,
        "FlussUnionSuppressedRows": 100 + 18,
        "FlussUnionTailCacheHitCount": 3,
    }
    assert expected.items() <= scanner.counters().items()


def test_a_freed_host_leaves_no_thread_or_socket(cluster, orders):
    def held():
        return [*os.listdir("/proc/self/task"), *open_files()]

    plan = plan_of(Host(), cluster, orders, options={"fluss.union_read.mode": "disabled"})
    before = held()
    scanner = Scanner(Host())
    scanner.open({**plan.ranges[0], "fluss.range_type": "LOG"})
    assert scanner.next()
    # By identity, as the hosts of other tests may be freed meanwhile.
    new = set(held()).difference(before)
    threads, sockets = {name for name in new if name.isdigit()}, {name for name in new if "socket:" in name}
    assert threads and sockets
    scanner.close()
    wait_until(lambda: (threads | sockets).isdisjoint(held()) and len(held()) <= len(before))


def test_settings_come_from_the_call_and_from_a_file_beside_the_library(tmp_path):
    with fails(Code.INVALID_INPUT, "stall_time"):
        Host(stall_time="1s")
    shutil.copy(LIBRARY, tmp_path)
    (tmp_path / "laketail.toml").write_text('beside_the_library = "1"')
    (tmp_path / "named.toml").write_text('in_the_named_file = "1"')
    script = "import hosts, sys; hosts.LIBRARY = sys.argv[1]; from hosts.c_abi import Host; Host()"
    for named, expected in (("", "beside_the_library"), (tmp_path / "named.toml", "in_the_named_file")):
        environment = {**os.environ, "PYTHONPATH": ROOT / "tests", "LAKETAIL_CONFIG": named}
        command = [sys.executable, "-c", script, tmp_path / LIBRARY.name]
        assert expected in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
