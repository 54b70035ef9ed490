"""What `make dist` packs, unpacked in an empty folder."""

import json
import re
import subprocess
import zipfile

import pytest

from doors import assert_command_line_reads, assert_java_reads, assert_python_reads
from hosts import ROOT, cpp_host
from hosts.manual import run_shell, sample


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    found = run_shell(sample("mkdir ~/laketail") + "command -v laketail", ROOT, HOME=home)
    assert found == f"{home}/laketail/bin/laketail\n"
    return home / "laketail"


def test_the_command_line(unpacked, cluster, shop):
    assert_command_line_reads([unpacked / "bin/laketail"], cluster, shop)


@pytest.mark.parametrize("target", ["laketail::laketail", "laketail::static"])
def test_cpp_through_find_package(unpacked, cluster, shop, tmp_path, target):
    host = cpp_host.build(tmp_path, CMAKE_PREFIX_PATH=unpacked, LINKED=target, VERSION="0.1")
    cpp_host.assert_reads(host, cluster.uri, shop)


def test_java(unpacked, cluster, shop, tmp_path):
    assert_java_reads(unpacked / "java", cluster, shop, tmp_path)


def test_python_with_the_packed_manifest(unpacked, cluster, shop, tmp_path):
    manifest = (unpacked / "share/adbc/drivers/laketail.toml").read_text()
    assert '"/opt/laketail/lib/liblaketail.so"' in manifest
    assert_python_reads(manifest.replace("/opt/laketail", str(unpacked)), cluster, shop, tmp_path)


def test_cpp_through_pkg_config(unpacked, cluster, shop, tmp_path):
    (tmp_path / "main.cpp").write_text(sample("#include", uri=cluster.uri))
    paths = {"PKG_CONFIG_PATH": unpacked / "lib/pkgconfig", "LD_LIBRARY_PATH": unpacked / "lib"}
    script = sample("c++ ", "docs/c-api.md") + "./a.out"
    assert run_shell(script, tmp_path, **paths) == f"{len(shop.rows)} rows\n"


def test_a_static_host_reads_the_settings_beside_itself_and_not_those_where_it_runs(
    unpacked, cluster, shop, tmp_path
):
    (tmp_path / "main.cpp").write_text(sample("#include", uri=cluster.uri))
    run_shell(
        f"mkdir bin; c++ -I{unpacked}/include main.cpp {unpacked}/lib/liblaketail.a -o bin/host", tmp_path
    )
    (tmp_path / "laketail.toml").write_text("where_it_runs = 1")
    assert run_shell("PATH=$PWD/bin host", tmp_path) == f"{len(shop.rows)} rows\n"
    (tmp_path / "bin/laketail.toml").write_text("beside_itself = 1")
    assert "beside_itself" in run_shell("ulimit -c 0; ! PATH=$PWD/bin host 2>&1", tmp_path)


def test_on_a_real_glibc_2_17(unpacked, cluster, shop):
    (loader,) = {file.resolve() for file in (ROOT / "target/old-glibc").glob("*/sysroot/lib64/ld-2.17.so")}
    old = [loader, "--inhibit-cache", "--library-path", loader.parent]
    program, library = unpacked / "bin/laketail", unpacked / "lib/liblaketail.so"
    loaded = re.findall(r"=> (/\S+)", subprocess.check_output([*old, "--list", library], text=True))
    assert loaded and all(path.startswith(str(loader.parent)) for path in loaded)
    assert_command_line_reads([*old, program], cluster, shop)

    # The program loads the library as a verified ADBC driver, so that runs on this glibc too.
    (unpacked.parent / "drivers.toml").write_text(f'driver_dirs = ["{library.parent}"]')
    range_ = {"driver_path": str(library), "uri": cluster.uri, "query_sql": "SELECT * FROM shop.orders"}
    range_["driver_checksum"] = re.search(r"(\w+)  lib/liblaketail.so", (unpacked / "MD5SUMS").read_text())[1]
    lines = subprocess.check_output(
        [*old, program, "scan", "--format", "json"],
        input=json.dumps(range_).encode(),
        env={"LAKETAIL_CONFIG": unpacked.parent / "drivers.toml"},
    ).splitlines()
    assert sorted(tuple(json.loads(line).values()) for line in lines) == sorted(shop.rows)


def test_the_checksums_cover_every_file(unpacked):
    files = {str(file.relative_to(unpacked)) for file in unpacked.rglob("*") if file.is_file()}
    for method in ("md5", "sha256"):
        checked = run_shell(f"{method}sum --check {method.upper()}SUMS", unpacked).splitlines()
        assert {line.removesuffix(": OK") for line in checked} == files - {"MD5SUMS", "SHA256SUMS"}


def test_the_jars_have_the_packaged_library(unpacked):
    library = (unpacked / "lib/liblaketail.so").read_bytes()
    assert (unpacked / "java/fluss/liblaketail.so").read_bytes() == library
    with zipfile.ZipFile(unpacked / "java/laketail.jar") as jar:
        assert [jar.read(name) == library for name in jar.namelist() if name.endswith(".so")] == [True]


def test_the_plugins_api_version_can_be_changed_as_the_manual_says(unpacked, tmp_path):
    run_shell(f"cp -r {unpacked}/java .\n" + sample("echo 'Doris-Jni", "docs/doris-plugin.md"), tmp_path)
    with zipfile.ZipFile(tmp_path / "java/fluss/laketail-doris-plugin.jar") as jar:
        assert re.findall(rb"Api-Version: (\S+)", jar.read("META-INF/MANIFEST.MF")) == [b"4.0"]


def test_the_licences_of_bundled_c_code_are_there(unpacked):
    text = (unpacked / "THIRD-PARTY-LICENSES.txt").read_text()
    assert [
        name
        for name in ("For Zstandard software", "openssl-src", "AWS-LC", "Apache Paimon")
        if name not in text
    ] == []
