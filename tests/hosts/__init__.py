"""Programs that use laketail as its users do: through the built library and command line."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "target" / "release" / "liblaketail.so"
PROGRAM = ROOT / "target" / "release" / "laketail"
