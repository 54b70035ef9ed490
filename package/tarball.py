"""Lays the package out in `target/dist`, and packs it."""

import hashlib
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import binaries
import licenses
from audit import ROOT
from binaries import run

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
FOLDER = ROOT / "target/dist" / f"laketail-{VERSION}-linux-{platform.machine()}"
#: ADBC's manifest needs an absolute path.
USUAL_PREFIX = "/opt/laketail"
COPIED = {
    "include": "include",
    "docs": "docs",
    "README.md": "README.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "LICENSE": "LICENSE",
    "package/laketail.toml": "etc/laketail.toml",
    "cmake/laketailConfig.cmake": "lib/cmake/laketail/laketailConfig.cmake",
    "cmake/laketailTarget.cmake": "lib/cmake/laketail/laketailTarget.cmake",
}
COMPLETIONS = {
    "bash": "share/bash-completion/completions/laketail",
    "zsh": "share/zsh/site-functions/_laketail",
    "fish": "share/fish/vendor_completions.d/laketail.fish",
}


def place(name: str) -> Path:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    return FOLDER / name


def laketail(*arguments: str) -> str:
    return subprocess.check_output([FOLDER / "bin/laketail", *arguments], text=True)


def add_jars(maven_options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [f"-Dcargo.output={FOLDER}/lib", f"-Djars.output={scratch}"]
        run("mvn", "--batch-mode", "--quiet", "-f", "ffi/java/pom.xml", "package", *folders, *maven_options)
        shutil.copytree(scratch, FOLDER / "java", ignore=shutil.ignore_patterns("build", "*.so"))
    # As a hard link, it is packed once.
    (FOLDER / "java/fluss/liblaketail.so").hardlink_to(FOLDER / "lib/liblaketail.so")


def add_text_files() -> None:
    for source, name in COPIED.items():
        (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, place(name))
    for shell, name in COMPLETIONS.items():
        place(name).write_text(laketail("completions", shell))
    manifest = laketail("driver", "manifest").replace(str(FOLDER.resolve()), USUAL_PREFIX)
    place("share/adbc/drivers/laketail.toml").write_text(manifest)
    template = (ROOT / "package/laketail.pc.in").read_text()
    place("lib/pkgconfig/laketail.pc").write_text(template.replace("@VERSION@", VERSION))
    script = ROOT / "package/version.cmake"
    run("cmake", f"-DVERSION={VERSION}", "-P", script, cwd=FOLDER / "lib/cmake/laketail")
    place("THIRD-PARTY-LICENSES.txt").write_text(licenses.text())


def add_checksums() -> None:
    files = sorted(filter(Path.is_file, FOLDER.rglob("*")))
    for method in ("md5", "sha256"):
        digests = (hashlib.new(method, file.read_bytes(), usedforsecurity=False) for file in files)
        lines = (
            f"{digest.hexdigest()}  {file.relative_to(FOLDER)}\n"
            for digest, file in zip(digests, files, strict=True)
        )
        place(f"{method.upper()}SUMS").write_text("".join(lines))


def main() -> None:
    shutil.rmtree(FOLDER.parent, ignore_errors=True)
    binaries.build(FOLDER)
    add_jars(sys.argv[1:])
    add_text_files()
    add_checksums()
    owners = ["--owner=0", "--group=0", "--numeric-owner"]
    run("tar", "--sort=name", *owners, "-czf", f"{FOLDER}.tar.gz", FOLDER.name, cwd=FOLDER.parent)
    print(f"{FOLDER.relative_to(ROOT)}.tar.gz")


if __name__ == "__main__":
    main()
