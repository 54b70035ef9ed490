"""The check that stops `make dist` if a binary would not do on a BE's host."""

import subprocess

import pytest

from audit import faults

OLD_ENOUGH = "#include <unistd.h>\nint wanted(void) { return getpid(); }\n"


@pytest.mark.parametrize(
    ("source", "flags", "expected"),
    [
        (OLD_ENOUGH, [], []),
        (
            "#include <unistd.h>\nint wanted(void *out) { return getentropy(out, 1); }",
            [],
            ["needs the symbol version GLIBC_2.25"],
        ),
        (OLD_ENOUGH, ["-Wl,--no-as-needed", "-lstdc++"], ["depends on libstdc++.so.6"]),
        (OLD_ENOUGH, ["-Wl,-rpath,/build"], ["depends on /build"]),
        (OLD_ENOUGH + "void ZSTD_isError(void) {}", [], ["exports ZSTD_isError"]),
        (
            "__attribute__((weak)) void hook(void);\nvoid wanted(void) { if (hook) hook(); }",
            [],
            ["would call a host's hook"],
        ),
        ("static int wanted;", [], ["does not export wanted"]),
    ],
)
def test_each_kind_of_fault_is_named(tmp_path, source, flags, expected):
    library = tmp_path / "libx.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, *flags], input=source, text=True, check=True
    )
    assert faults(library, {"wanted"}) == [f"libx.so {fault}" for fault in expected]
