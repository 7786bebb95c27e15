"""The programs of tests/workloads/names, which need flags and compilers of their own."""
from support.tools import ROOT, run

SOURCES = ROOT / "tests/workloads/names"


def build(folder, name, *flags, compiler="gcc"):
    run(compiler, "-O1", "-g", SOURCES / f"{name}.c", *flags, "-o", folder / name)
    return folder / name
