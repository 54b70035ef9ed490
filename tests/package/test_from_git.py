"""Installs of the last commit from its git URL, built outside the checkout."""

import json
import shutil
import subprocess

import pytest

from doors import assert_command_line_reads, assert_java_reads, assert_python_reads
from hosts import ROOT, cpp_host
from hosts.manual import run_shell, sample

URL = ROOT.as_uri()
COMMIT = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
#: Only compiled dependencies are kept here between runs.
CACHE = (ROOT / "target").resolve() / "from-git"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    run_shell(sample("cargo install"), root, URL=URL, CARGO_INSTALL_ROOT=root, CARGO_TARGET_DIR=CACHE)
    return root / "bin/laketail"


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """A CMake project's build folder, in which FetchContent has built the library."""
    folder = tmp_path_factory.mktemp("fetched")
    cpp_host.build(folder, GIT_URL=URL, GIT_TAG=COMMIT, LAKETAIL_TARGET_DIR=CACHE)
    return folder


def test_cargo_install_gives_the_command_line(program, cluster, shop):
    assert_command_line_reads([program], cluster, shop)


def test_a_rust_project_depends_on_the_crate(cluster, shop, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(sample("use laketail", "docs/rust.md", uri=cluster.uri))
    dependencies = sample("[dependencies]", "docs/rust.md").replace('"URL"', json.dumps(URL))
    (tmp_path / "Cargo.toml").write_text(f'[package]\nname = "example"\nedition = "2024"\n{dependencies}')
    # The same versions as the other installs, which are then not compiled again.
    shutil.copy(ROOT / "Cargo.lock", tmp_path)
    assert (
        run_shell("cargo run --quiet --release", tmp_path, CARGO_TARGET_DIR=CACHE)
        == f"{len(shop.rows)} rows\n"
    )


def test_cpp_through_fetch_content(fetched, cluster, shop):
    cpp_host.assert_reads(fetched / "host", cluster.uri, shop)


def test_python(fetched, program, cluster, shop, tmp_path):
    manifest = subprocess.check_output(
        [program, "driver", "manifest", CACHE / "release/liblaketail.so"], text=True
    )
    assert_python_reads(manifest, cluster, shop, tmp_path)


def test_java(fetched, cluster, shop, tmp_path):
    source = fetched / "_deps/laketail-src"
    run_shell(f"mvn --batch-mode --quiet -f ffi/java/pom.xml package -Dcargo.output={CACHE}/release", source)
    assert_java_reads(source / "target/java", cluster, shop, tmp_path)
