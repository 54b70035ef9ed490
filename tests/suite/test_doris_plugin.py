"""The plugin, loaded and called as a Doris BE does, and read from its off-heap columns."""

import contextlib
import datetime as dt
import re
import shutil
import subprocess
import zipfile
import zoneinfo
from decimal import Decimal

import pandas as pd
import pytest

from hosts import LIBRARY, PROGRAM, ROOT
from hosts import doris_plugin_types as doris
from hosts.doris_plugin_types import BIGINT, INT, array, column_lists, map_, row, text
from hosts.java_hosts import API_JAR, PLUGIN
from java_support import checked_jvm, throws
from support import ID_VALUE, assert_same_rows, doris_range
from test_types import COLUMNS, INSTANT, MOMENT, TYPES, typed_rows

#: The JVM's zone, which is not that of any other process.
JVM_ZONE = "Asia/Kolkata"
#: What Doris asks for, by Fluss's type. It has none for TIME.
DORIS_TYPES = {
    "BOOLEAN": doris.BOOLEAN,
    "TINYINT": doris.whole("tinyint", 1),
    "SMALLINT": doris.whole("smallint", 2),
    "INT": INT,
    "BIGINT": BIGINT,
    "FLOAT": doris.FLOAT,
    "DOUBLE": doris.DOUBLE,
    "DECIMAL(5, 2)": doris.decimal("decimal32", 4, 5, 2),
    "DECIMAL(18, 0)": doris.decimal("decimal64", 8, 18, 0),
    "DECIMAL(38, 9)": doris.decimal("decimal128", 16, 38, 9),
    "CHAR(3)": text("char(3)"),
    "STRING": text(),
    "BINARY(2)": doris.VARBINARY,
    "BYTES": doris.RAW_STRING,
    "DATE": doris.DATE,
    **{f"TIMESTAMP({p})": doris.datetime(min(p, 6)) for p in (0, 3, 6, 9)},
    **{f"TIMESTAMP_LTZ({p})": doris.timestamptz(min(p, 6)) for p in (0, 6, 9)},
    "ARRAY<TIMESTAMP_LTZ(9)>": array(doris.timestamptz(6)),
    "ARRAY<INT>": array(INT),
    "ARRAY<ARRAY<STRING NOT NULL>>": array(array(text())),
    "MAP<STRING, BOOLEAN>": map_(text(), doris.BOOLEAN),
    "ROW<a BOOLEAN, b STRING>": row({"a": doris.BOOLEAN, "b": text()}),
}
KINDS = ["LOG", "PK_FULL", "PK_TAIL"]


@contextlib.contextmanager
def loaded(*options, folder=PLUGIN):
    """Neither Arrow nor the Java API is on the class path. In the end Doris has freed all its blocks."""
    with checked_jvm("PluginHost", f"-Duser.timezone={JVM_ZONE}", *options, api=None) as jvm:
        jvm.call("load", folder=str(folder))
        yield jvm
        assert jvm.call("memory")["blocks"] == 0


@pytest.fixture(scope="module")
def plugin():
    with loaded("-Xmx64m") as jvm:
        yield jvm


def scan(plugin, range_, columns, batch_sizes=(4096,), encoded=False, **extra):
    parameters = {**range_, **column_lists(columns, encoded=encoded), **extra}
    layouts = [type_.layout() for type_ in columns.values()]
    return plugin.call("scan", parameters=parameters, layouts=layouts, batch_sizes=batch_sizes)


def read(plugin, range_, columns, **keywords):
    rows = []
    for batch in scan(plugin, range_, columns, **keywords)["batches"]:
        values = map(doris.DorisType.values, columns.values(), batch["columns"])
        rows += zip(*values, strict=True)
    return rows


def logged(cluster, columns, *rows):
    """A LOG range of just these rows."""
    table = cluster.create(columns, lake=False)
    table.put(*rows)
    return doris_range(cluster, table, "LOG", 0, len(rows))


def written(cluster, kind, columns, rows):
    """A table with these rows, and a range of the kind that reads them all."""
    table = cluster.create(columns, key=[] if kind == "LOG" else ["id"], lake=False)
    table.put(*rows[:-4])
    if kind == "PK_FULL":
        table.snapshot()
    table.put(*rows[-4:])
    if kind == "LOG":
        return table, doris_range(cluster, table, kind, 0, len(rows))
    table.put((rows[0][0], *rows[1][1:]))
    table.delete(rows[2][:1])
    snapshot = {"fluss.kv_snapshot_id": "0"} if kind == "PK_FULL" else {}
    return table, doris_range(
        cluster, table, kind, len(rows) - 4 if snapshot else 0, len(rows) + 3, **snapshot
    )


def in_microseconds(value):
    if isinstance(value, list | tuple):
        return type(value)(map(in_microseconds, value))
    if isinstance(value, dict):
        return {name: in_microseconds(inner) for name, inner in value.items()}
    return value.to_pydatetime(warn=False) if isinstance(value, pd.Timestamp) else value


@pytest.mark.parametrize("kind", KINDS)
def test_every_type_equals_the_model(plugin, cluster, kind):
    table, range_ = written(cluster, kind, COLUMNS, typed_rows(0, 40))
    deep = map_(INT, array(row({"at": doris.timestamptz(0), "raw": doris.VARBINARY})))
    types = {**DORIS_TYPES, TYPES[-1][0]: deep}
    columns = {name: types[type_] for name, type_ in COLUMNS.items() if not type_.startswith("TIME(")}
    pruned = [(2, [None, {"at": INSTANT, "raw": b"z"}])]
    named = [
        dict(zip(COLUMNS, (*r[:-1], pruned if r[-1] == TYPES[-1][3] else r[-1]), strict=True))
        for r in table.rows
    ]
    expected = [in_microseconds(tuple(values[name] for name in columns)) for values in named]
    for sizes, encoded in (((4096,), False), ((1, 7, 3, 9), True)):
        assert_same_rows(read(plugin, range_, columns, batch_sizes=sizes, encoded=encoded), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_every_type_inside_an_array_inside_a_struct_inside_a_map(plugin, cluster, kind):
    known = {f"c{n}": type_ for n, type_ in enumerate(TYPES) if type_[0] in DORIS_TYPES}
    full = [
        [(1, {"items": [first, None, second]}), (2, {"items": None}), (3, None), (4, {"items": []})]
        for *_, first, second in known.values()
    ]
    rows = [(n, *[full, [None] * len(full), [[]] * len(full)][n % 3]) for n in range(15)]
    nested = {name: f"MAP<INT, ROW<items ARRAY<{type_[0]}>>>" for name, type_ in known.items()}
    table, range_ = written(cluster, kind, {"id": "INT", **nested}, rows)
    columns = {name: map_(INT, row({"items": array(DORIS_TYPES[type_[0]])})) for name, type_ in known.items()}
    assert_same_rows(
        read(plugin, range_, {"id": INT, **columns}, batch_sizes=(1, 4)), in_microseconds(table.rows)
    )


def test_worked_examples_byte_for_byte(plugin, cluster):
    fluss = {"day": "DATE", "at": "TIMESTAMP(6)", "price": "DECIMAL(9, 2)", "s": "STRING"}
    same = (dt.date(2024, 3, 15), MOMENT.replace(microsecond=123456), Decimal("-123.45"))
    range_ = logged(cluster, fluss, (*same, "ab"), (*same, None), (*same, "c"))
    price = doris.decimal("decimal32", 4, 9, 2)
    (batch,) = scan(
        plugin, range_, {"day": doris.DATE, "at": doris.datetime(6), "price": price, "s": text()}
    )["batches"]
    assert batch["columns"] == [
        {"nulls": "000000", "data": "6fd00f00" * 3},
        {"nulls": "000000", "data": "40e2e1b5ed0dfa01" * 3},
        {"nulls": "000000", "data": "c7cfffff" * 3},
        {"nulls": "000100", "offsets": "020000000200000003000000", "data": b"abc".hex()},
    ]

    range_ = logged(
        cluster, {"id": "INT", "tags": "ARRAY<STRING>", "s": "ROW<Ab INT>"}, (7, ["x", None], {"Ab": 9})
    )
    strings = {"nulls": "0001", "offsets": "0100000001000000", "data": b"x".hex()}
    lists = {"nulls": "00", "offsets": "0200000000000000", "children": [strings]}
    assert scan(plugin, range_, {"id": INT, "tags": array(text())})["batches"] == [
        {"rows": 1, "words": 8, "columns": [{"nulls": "00", "data": "07000000"}, lists]}
    ]
    encoded = {
        "required_fields": "ignored",
        "required_fields_base64": "$aWQ=,$cw==",
        "columns_types_base64": "$aW50,$c3RydWN0PCRRV0k9OmludD4=",
    }
    assert read(plugin, range_, {"id": INT, "s": row({"Ab": INT})}, **encoded) == [(7, {"Ab": 9})]


def test_the_rarer_types(plugin, cluster):
    before_1970 = pd.Timestamp("1969-12-31 23:59:59.123456789")
    fluss = {"n": "BIGINT", "price": "DECIMAL(5, 2)", "day": "DATE", "at": "TIMESTAMP(9)", "s": "STRING"}
    range_ = logged(cluster, fluss, (-5, Decimal("-1.25"), MOMENT.date(), before_1970, "é"), (None,) * 5)
    for name, type_, expected in [
        ("n", doris.whole("largeint", 16), -5),
        ("price", doris.decimal("decimalv2", 16, 27, 9), Decimal("-1.25")),
        ("price", doris.decimal("DECIMAL", 8, 10, 2), Decimal("-1.25")),
        ("day", doris.DATE_V1, MOMENT.date()),
        ("at", doris.DATETIME_V1, dt.datetime(1969, 12, 31, 23, 59, 59)),
        ("at", doris.datetime(6), dt.datetime(1969, 12, 31, 23, 59, 59, 123456)),
        ("at", doris.TIMESTAMP_NS, before_1970.value),
        ("s", text("varchar(65533)"), "é"),
    ]:
        assert read(plugin, range_, {name: type_}) == [(expected,), (None,)]


def test_zoned_timestamps_across_both_daylight_saving_changes(plugin, cluster):
    changes = ["2024-03-10T07", "2024-11-03T06", "2024-04-06T15", "2024-10-05T15:30", "1991-04-13T18"]
    changes += ["1965-04-25T07", "2499-11-01T06", "2500-03-14T07", "9024-03-14T07", "9024-11-07T06"]
    steps = [dt.timedelta(microseconds=n) for n in (-1, 0, 3_599_999_999)]
    instants = [dt.datetime.fromisoformat(change + "Z") + step for change in changes for step in steps]
    fluss = {
        "at": "TIMESTAMP_LTZ(6)",
        "wall": "TIMESTAMP(6)",
        "inner": "ARRAY<TIMESTAMP_LTZ(6)>",
        "utc": "TIMESTAMP_LTZ(6)",
    }
    range_ = logged(cluster, fluss, *((at, MOMENT, [at], at) for at in instants))
    clock = doris.datetime(6)
    columns = {"at": clock, "wall": clock, "inner": array(clock), "utc": doris.timestamptz(6)}

    new_york = [str(at) for at, *_ in read(plugin, range_, columns, time_zone="America/New_York")]
    assert new_york[:2] == ["2024-03-10 01:59:59.999999", "2024-03-10 03:00:00"]
    assert new_york[3:5] == ["2024-11-03 01:59:59.999999", "2024-11-03 01:00:00"]
    regions = {"CST": "Asia/Shanghai", "PRC": "Asia/Shanghai", "PST": "America/Los_Angeles", "GMT": "UTC"}
    regions |= {"+08:00": "Etc/GMT-8", "-05:00": "Etc/GMT+5", "": JVM_ZONE}
    for name in ["America/New_York", "Australia/Lord_Howe", *regions]:
        walls = [
            at.astimezone(zoneinfo.ZoneInfo(regions.get(name, name))).replace(tzinfo=None) for at in instants
        ]
        expected = [(wall, MOMENT, [wall], at) for wall, at in zip(walls, instants, strict=True)]
        assert read(plugin, range_, columns, **({"time_zone": name} if name else {})) == expected


def test_pruned_structs_and_names_that_only_the_encoded_lists_can_hold(plugin, cluster):
    fluss = {"a,b#c": "ROW<`x:<y>,z` INT, Bee STRING, ab INT, AB INT>", "plain": "ROW<Bee STRING, cee INT>"}
    range_ = logged(cluster, fluss, ({"x:<y>,z": 1, "Bee": "b", "ab": 2, "AB": 3}, {"Bee": "p", "cee": 4}))
    odd = {"a,b#c": row({"AB": INT, "bee": text(), "x:<y>,z": INT})}
    assert read(plugin, range_, odd, encoded=True) == [({"AB": 3, "bee": "b", "x:<y>,z": 1},)]
    assert read(plugin, range_, {"plain": row({"bee": text()})}) == [({"bee": "p"},)]
    with throws("NotFound", "column `a,b#c`", "no field `Ab`"):
        read(plugin, range_, {"a,b#c": row({"Ab": INT})}, encoded=True)


@pytest.mark.parametrize("kind", KINDS)
def test_no_columns_changing_batch_sizes_and_statistics(plugin, cluster, kind):
    table, range_ = written(cluster, kind, ID_VALUE, [(n, n) for n in range(100)])
    counted = scan(plugin, range_, {}, encoded=True)
    assert sum(batch["rows"] for batch in counted["batches"]) == len(table.rows)
    assert counted["statistics"]["gauge:FlussJniRequiredFieldCount"] == "0"

    result = scan(plugin, range_, {"v": INT}, batch_sizes=(32, 1, 20))
    assert [batch["rows"] for batch in result["batches"]][:4] == [32, 1, 20, 32]
    expected = {"counter:FlussJniRowsRead": len(table.rows), "gauge:FlussJniRequiredFieldCount": 1}
    if kind == "PK_TAIL":
        expected |= {"counter:FlussJniTailRecordsRead": 103, "counter:FlussJniTailTombstoneKeys": 1}
    statistics = {key: int(value) for key, value in result["statistics"].items()}
    assert {key: value for key, value in statistics.items() if "FlussJni" in key} == expected
    assert {"timer:LaketailReadTime", "bytes:LaketailFlussLogBytesFetched"} <= statistics.keys()
    assert all(re.fullmatch(r"(counter|gauge|timer|bytes):\w+", key) for key in statistics)


@pytest.fixture(scope="module")
def numbers(cluster):
    return logged(cluster, {"id": "BIGINT", "t": "TIME(0)"}, *((n, None) for n in range(1000)))


@pytest.mark.parametrize(
    ("change", "kind", "named"),
    [
        ({"columns_types": "bigint#int"}, "InvalidInput", "2 types for 1 columns"),
        ({"columns_types": "array<bigint"}, "InvalidInput", "column `id`.*`array<bigint`"),
        ({"columns_types": "string"}, "Stale", "column `id`.*Int64.*refresh"),
        ({"columns_types": "tinyint"}, "InvalidInput", "column `id`.*does not fit"),
        ({"required_fields": "t", "columns_types": "unsupported"}, "Unsupported", "column `t`"),
        ({"required_fields": "absent"}, "Stale", "`absent`"),
        ({"required_fields_base64": "$aWQ="}, "InvalidInput", "together"),
        ({"time_zone": "Mars/Olympus"}, "InvalidInput", "`time_zone`.*Mars/Olympus"),
        ({"fluss.table_name": "absent"}, "Stale", "db.absent"),
        ({"batch_sizes": [0]}, "InvalidInput", "at least 1"),
        ({"laketail.force_panic": "open"}, "Internal", "panicked: forced"),
        ({"laketail.force_panic": "next"}, "Internal", "panicked: forced"),
    ],
)
def test_a_failure_is_named_and_the_next_range_works(plugin, numbers, change, kind, named):
    with throws(kind, named):
        scan(plugin, numbers, {"id": BIGINT}, **change)
    assert read(plugin, numbers, {"id": BIGINT}) == [(n,) for n in range(1000)]


def test_a_scan_that_fails_midway_stays_failed_and_frees_its_memory(plugin, cluster):
    last = dt.datetime(9999, 12, 31, 23, tzinfo=dt.UTC)
    rows = [(at, bytes(200_000)) for at in [INSTANT, last, *[INSTANT] * 18]]
    range_ = logged(cluster, {"at": "TIMESTAMP_LTZ(0)", "noise": "BYTES"}, *rows)
    columns = {"at": doris.datetime(0), "noise": doris.RAW_STRING}
    parameters = {**range_, **column_lists(columns), "time_zone": "+08:00"}

    def fail():
        calls = ["next", "open", "next", "next", "next", "close", "close", "next", "statistics"]
        return plugin.call("out_of_order", parameters=parameters, calls=calls)

    early, first, failure, again, late, statistics = fail()
    assert early == late == "InvalidInput: the scanner is not open" and first is True and statistics == {}
    assert failure == again and re.match("Unsupported: column `at`.*beyond the range", failure)
    before = plugin.call("memory")["malloced"]
    for _ in range(100):
        fail()
    # Each held a batch of at least 200 kB.
    assert plugin.call("memory")["malloced"] - before < 8e6
    assert read(plugin, range_, {"at": doris.timestamptz(0)}) == [(at,) for at, _ in rows]


def test_one_native_thread_stays_attached_for_100000_calls(plugin, numbers):
    parameters = {**numbers, **column_lists({"id": BIGINT})}
    calls, rows, references_at_first, references = plugin.call(
        "native_thread", parameters=parameters, ranges=50
    )
    assert calls > 100_000 and rows == 50_000
    # The compiler holds a few while it works. One left by each range would be 49.
    assert 0 < references < references_at_first + 10


def test_a_tail_of_2_million_records_in_a_64_mb_heap(plugin, cluster):
    table, count = cluster.create({"id": "BIGINT"}, key=["id"], lake=False), 2_000_000
    for start in range(0, count, 250_000):
        table.call("write", changes=[("upsert", (n,)) for n in range(start, start + 250_000)])
    range_ = doris_range(cluster, table, "PK_TAIL", 0, count, **{"fluss.union.max_tail_rows": str(count)})
    result = plugin.call("sum", parameters={**range_, **column_lists({"id": BIGINT})})
    table.call("drop")
    assert result["heap"] <= 64 << 20 and result["sum"] == sum(range(count))
    assert result["statistics"]["counter:FlussJniTailRecordsRead"] == str(count)
    assert result["statistics"]["counter:FlussJniRowsRead"] == str(count)


def test_java_assertions_fail_the_open_with_a_remedy_that_works(numbers):
    remedy = "-da:org.apache.doris.jni.spi.vec.VectorTable"
    with loaded("-ea") as jvm, throws("Unsupported", "assertions are on", remedy):
        scan(jvm, numbers, {"id": BIGINT})
    with loaded("-ea", remedy) as jvm:
        assert len(read(jvm, numbers, {"id": BIGINT})) == 1000


def test_the_library_and_the_settings_lie_beside_the_jar(cluster, numbers, tmp_path):
    folder = tmp_path / "a plugin"
    shutil.copytree(PLUGIN, folder, ignore=shutil.ignore_patterns("*.so"))
    with loaded(folder=folder) as jvm:
        with throws("Unavailable", "beside the jar", str(folder / LIBRARY.name)):
            scan(jvm, numbers, {})
        shutil.copy(PLUGIN / LIBRARY.name, folder)
        (folder / "laketail.toml").write_text('beside_the_jar = "1"')
        with throws("InvalidInput", "beside_the_jar"):
            scan(jvm, numbers, {})
        (folder / "laketail.toml").write_text('memory_limit = "1GiB"')
        assert len(read(jvm, numbers, {"id": BIGINT})) == 1000


def test_the_jars_are_stamped_and_hold_no_class_of_doris():
    (plugin_jar,) = PLUGIN.glob("*.jar")
    version = subprocess.check_output([PROGRAM, "--version"], text=True).split()[-1]
    for path in (API_JAR, plugin_jar):
        with zipfile.ZipFile(path) as jar:
            assert all(name.startswith(("laketail/", "META-INF/")) for name in jar.namelist())
            manifest = jar.read("META-INF/MANIFEST.MF").decode()
        assert f"Implementation-Version: {version}\r" in manifest
    assert re.search(r"^Doris-Jni-Plugin-Api-Version: \d+(\.\d+)?\r$", manifest, re.M)


def test_the_api_version_is_a_build_setting(tmp_path):
    settings = [
        f"-Djars.output={tmp_path}",
        f"-Dcargo.output={tmp_path / 'none'}",
        "-Ddoris.api.version=61.5",
    ]
    subprocess.run(["mvn", "--offline", "--quiet", "-f", ROOT / "ffi/java", *settings, "package"], check=True)
    with zipfile.ZipFile(tmp_path / "fluss" / "laketail-doris-plugin.jar") as jar:
        assert b"Doris-Jni-Plugin-Api-Version: 61.5\r" in jar.read("META-INF/MANIFEST.MF")


def test_the_library_exports_exactly_the_native_methods():
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", "-j", LIBRARY], text=True).split()
    source = (ROOT / "ffi/java/src/main/java/laketail/internal/Native.java").read_text()
    declared = {f"Java_laketail_internal_Native_{name}" for name in re.findall(r"native \S+ (\w+)\(", source)}
    assert {symbol for symbol in symbols if symbol.startswith("Java_")} == declared != set()
