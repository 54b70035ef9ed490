"""Builds the program and both libraries for glibc 2.17, with zig as the C compiler and linker."""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Set
from pathlib import Path

from audit import COMMON_ENTRY_POINT, GLIBC, ROOT, entry_points, faults

TARGET = f"{platform.machine()}-unknown-linux-gnu"
PACKAGES = ["--locked", "--package=laketail", "--package=laketail-ffi"]


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    subprocess.run(command, check=True, cwd=cwd)


def _one_object(archive: Path, visible: Set[str], out: Path) -> None:
    """Joins what `visible` needs of the archive, and makes every other symbol local.

    No linker or loader can then bind the bundled zstd or OpenSSL to a host's own, or the other way round.
    """
    roots = [f"--undefined={name}" for name in visible]
    # Symbols in groups, and common ones, could not be made local.
    settled = ["--force-group-allocation", "-d"]
    run("ld", "--relocatable", "--gc-sections", *settled, *roots, archive, "-o", out)
    unused = ["--remove-section=.llvm*", "--strip-unneeded"]
    # Hiding a hook is enough in a shared library, but a program that links this one could still define it.
    hidden = re.findall(
        r"\w+", " ".join(re.findall(r"hide!\((.*?)\)", (ROOT / "ffi/src/hooks.rs").read_text(), re.S))
    )
    renames = [f"--redefine-sym={name}=laketail_absent_{name}" for name in hidden]
    run("objcopy", *(f"--keep-global-symbol={name}" for name in visible), *renames, *unused, out)


def build(folder: Path) -> None:
    """Fills `bin` and `lib` in `folder`."""
    run("cargo", "zigbuild", *PACKAGES, "--profile=packaged", f"--target={TARGET}.{GLIBC}")
    built = ROOT / "target" / TARGET / "packaged"
    files = {
        (program := folder / "bin/laketail"): set(),
        (shared := folder / "lib/liblaketail.so"): entry_points(),
        (static := folder / "lib/liblaketail.a"): entry_points() - {COMMON_ENTRY_POINT},
    }
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(built / "laketail", program)
    with tempfile.TemporaryDirectory() as scratch:
        joined = Path(scratch, "laketail.o")
        _one_object(built / "liblaketail.a", files[static], joined)
        run("ar", "rcsD", static, joined)

        _one_object(built / "liblaketail.a", files[shared], joined)
        compiler = [sys.executable, "-m", "ziglang", "cc", f"--target={platform.machine()}-linux-gnu.{GLIBC}"]
        # I/O threads may outlive `dlclose`, so the code must stay mapped.
        options = "-Wl,-z,nodelete,-z,defs,-z,now,--gc-sections,-soname,liblaketail.so"
        run(*compiler, "-shared", "-s", "-O2", options, joined, "-lunwind", "-o", shared)
    if found := [fault for file, wanted in files.items() for fault in faults(file, wanted)]:
        raise SystemExit("\n".join(found))
