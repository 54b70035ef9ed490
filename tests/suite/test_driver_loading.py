"""Which drivers may run, and how they are kept."""

import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

from hosts import LIBRARY
from hosts.c_abi import Code, Host, LaketailError, Scanner
from support import fails, wait_until


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def sha256(path):
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def test_every_spelling_of_a_driver_and_its_digest_gives_one_load(faulty):
    path = faulty.build("sub folder/libfaulty.so.1")
    (faulty.folder / "liblink.so.1").symlink_to(path)
    (faulty.home / "outside.so").symlink_to(path)
    scanner = Scanner(faulty.host)
    for location in (
        f" {path} ",
        path.as_uri(),
        "FILE" + path.as_uri()[4:],
        "liblink.so.1",
        faulty.home / "outside.so",
    ):
        for digest in ("", md5(path), f" {md5(path).upper()}\n", sha256(path), sha256(path).upper()):
            assert scanner.rows([faulty.range(location, driver_checksum=digest)]) == [(1,)]
    assert scanner.rows([faulty.range("", driver_url="liblink.so.1")]) == [(1,)]
    assert (faulty.loads(), scanner.counters()["AdbcDriversHashed"]) == (1, 1)


def test_a_refused_driver_runs_no_code(faulty):
    path, folder = faulty.build(), faulty.folder
    sibling = faulty.build("../drivers-old/libfaulty.so")
    (folder / "libleaves.so").symlink_to(sibling)
    (folder / "door").symlink_to(sibling.parent)
    os.mkfifo(folder / "libpipe.so")
    for location, digest, code, named in [
        (path, "0" * 32, Code.PERMISSION_DENIED, f"{path} has the checksum {md5(path)}.*{'0' * 32}"),
        (path, "sha256:" + "0" * 64, Code.PERMISSION_DENIED, sha256(path)),
        (path, md5(path)[1:], Code.INVALID_INPUT, "driver_checksum"),
        (path, sha256(path)[7:], Code.INVALID_INPUT, "sha256:"),
        (path, "z" * 32, Code.INVALID_INPUT, "hex"),
        ("drivers/libfaulty.so", "", Code.INVALID_INPUT, "not an absolute path"),
        ("./libfaulty.so", "", Code.INVALID_INPUT, "not an absolute path"),
        (f"{folder}/../drivers/libfaulty.so", "", Code.PERMISSION_DENIED, r"`\.\.`"),
        (f"file://{folder}/%2e%2e/drivers/libfaulty.so", "", Code.PERMISSION_DENIED, r"`\.\.`"),
        (f"file://localhost{path}", "", Code.INVALID_INPUT, "no host"),
        ("http://127.0.0.1/libfaulty.so", "", Code.INVALID_INPUT, "not downloaded"),
        (folder / "libleaves.so", "", Code.PERMISSION_DENIED, "outside driver_dirs"),
        (folder / "door/libfaulty.so", "", Code.PERMISSION_DENIED, "outside driver_dirs"),
        (sibling.resolve(), md5(sibling), Code.PERMISSION_DENIED, "outside driver_dirs"),
        ("libc.so.6", "", Code.STALE, "no libc.so.6 in driver_dirs"),
        ("libpipe.so", "", Code.INVALID_INPUT, "not a file"),
    ]:
        with fails(code, named):
            faulty.read(location, driver_checksum=digest)
    with fails(Code.PERMISSION_DENIED, f"outside driver_dirs.*/{LIBRARY.parent.name}"):
        Scanner(Host()).open(faulty.range(path))
    with fails(Code.INVALID_INPUT, "unknown key `driver_dirs`"):
        Scanner(Host()).open(faulty.range(path, driver_dirs=str(folder)))
    with fails(Code.INVALID_INPUT, "could be"):
        Scanner(faulty.new_host(driver_dirs=f"{folder}:{sibling.resolve().parent}")).open(
            faulty.range(path.name)
        )
    assert faulty.loads() == 0
    assert faulty.read(path) == [(1,)]


def test_the_hosts_digest_applies_under_any_name_and_to_a_loaded_driver(faulty):
    path = faulty.build()
    (faulty.folder / "liblink.so").symlink_to(path)
    for loads in (0, 1):
        for key in (path, path.name, faulty.folder / "liblink.so", "liblink.so"):
            scanner = Scanner(faulty.new_host(**{f"driver_checksums.{key}": "0" * 32}))
            for range_ in (faulty.range(path), faulty.range("liblink.so", driver_checksum=md5(path))):
                with fails(Code.PERMISSION_DENIED, "driver_checksums"):
                    scanner.open(range_)
        assert faulty.loads() == loads
        scanner = Scanner(faulty.new_host(**{f"driver_checksums.{path}": sha256(path)}))
        assert scanner.rows([faulty.range(path)]) == [(1,)]
    with fails(Code.PERMISSION_DENIED, "driver_checksum expects"):
        scanner.open(faulty.range(path, driver_checksum="0" * 32))


def test_a_replaced_file_is_never_taken_for_the_loaded_one(faulty):
    path, second, third = faulty.build(), faulty.build("2.so", VALUE=2), faulty.build("3.so", VALUE=3)
    first_digest, times = md5(path), os.stat(path)
    assert faulty.read(path) == [(1,)]
    path.write_bytes(second.read_bytes())
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with fails(Code.PERMISSION_DENIED, first_digest):
        faulty.read(path, driver_checksum=first_digest)
    assert faulty.read(path) == [(2,)]
    third.replace(path)
    assert faulty.read(path) == [(3,)]


def test_a_file_that_keeps_being_swapped_never_runs_unverified(faulty):
    path, intruder_mark = faulty.build(), faulty.home / "intruder"
    good, bad = path.read_bytes(), faulty.build("bad.so", MARK=f'"{intruder_mark}"', VALUE=666).read_bytes()
    done = threading.Event()

    def swap():
        with path.open("r+b", buffering=0) as file:
            while not done.is_set():
                for content in (good, bad):
                    os.pwrite(file.fileno(), content, 0)

    outcomes = set()
    with ThreadPoolExecutor() as pool:
        pool.submit(swap)
        try:
            for attempt in range(3000):
                # The scheduler decides which bytes a load finds, and may favour one kind for long.
                if attempt >= 100 and len(outcomes) > 1:
                    break
                # Each attempt is a first load, since the bytes after the library differ.
                with path.open("ab") as file:
                    file.write(b"x")
                digest = hashlib.md5(good + b"x" * (attempt + 1)).hexdigest()
                try:
                    outcomes.update(faulty.read(path, driver_checksum=digest))
                except LaketailError as error:
                    outcomes.add(error.code)
        finally:
            done.set()
    assert outcomes == {(1,), Code.PERMISSION_DENIED}
    assert not intruder_mark.exists()


def test_a_failed_load_names_its_cause_and_is_not_remembered(faulty):
    path = faulty.build(UNRESOLVED=1)
    with fails(Code.INVALID_INPUT, "provided_by_no_library"):
        faulty.read(path, driver_checksum=md5(path))
    path.write_text("not a library")
    with fails(Code.INVALID_INPUT, "cannot be loaded"):
        faulty.read(path)
    assert faulty.read(faulty.build()) == [(1,)]


def test_entry_points_and_adbc_1_0(faulty):
    assert faulty.read(faulty.build("libmy_own-db.so.2", ENTRY="AdbcMyOwnDbInit", ONLY_1_0=1)) == [(1,)]
    with fails(Code.STALE, "no entry point absent;"):
        faulty.read(faulty.build(), driver_entrypoint="absent")
    odd = faulty.build("libodd.so", ENTRY="start")
    with fails(Code.STALE, "AdbcOddInit or AdbcDriverInit"):
        faulty.read(odd)
    assert faulty.read(odd, driver_entrypoint="start") == [(1,)]
    assert faulty.loads() == 3


def test_a_slow_load_does_not_hold_up_another_driver(faulty):
    gate = faulty.home / "gate"
    slow, quick = faulty.build("libslow.so", GATE=f'"{gate}"'), faulty.build(VALUE=2)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(faulty.read, slow) for _ in range(2)]
        wait_until(lambda: faulty.mark.exists() and "waiting" in faulty.mark.read_text())
        assert faulty.read(quick) == [(2,)]
        gate.touch()
        assert [read.result() for read in waiting] == [[(1,)], [(1,)]]
    assert faulty.mark.read_text().count("waiting") == 1
