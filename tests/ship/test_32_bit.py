"""The reader as a 32-bit program, which this machine's kernel runs as it is."""
import lzma
import os
import sys

import pytest

from support.tools import BUILD, FIXTURES, ROOT, ktr, run

FOLDER = BUILD / "ship/i386"
READER_TESTS = ["tests/unit/test_units.py", *(f"tests/cli/test_{name}.py" for name in (
    "compatibility", "dat", "ktr_format", "listing", "text_input", "calls", "scheduler", "spans",
    "waits"))]
# Three go through much data, which is slow without optimisation. UTF-16 takes 32-bit converters.
CHOSEN = "not (mutations or any_length or flips_anywhere or utf-16)"


@pytest.fixture(scope="module")
def ktr32():
    run(ROOT / "scripts/cross-build", "--arch", "i386", FOLDER, "--werror", "-Dtests=enabled",
        "-Doptimization=0", "--", "ktr", "units", timeout=1500)
    assert "ELF32" in run("llvm-readelf", "-h", FOLDER / "ktr").out
    return FOLDER / "ktr"


@pytest.mark.parametrize("tests", READER_TESTS)
def test_the_readers_tests_pass(ktr32, tests):
    run(sys.executable, "-m", "pytest", "-q", "--tb=short", tests, "-k", CHOSEN, cwd=ROOT,
        timeout=1500, env={**os.environ, "KTR_BUILD": str(FOLDER)})


def test_addresses_of_a_64_bit_kernel_get_their_names(ktr32):
    """Pitfall: other tracers held them in a long. The kernel's own text has the right names."""
    trace = lzma.open(FIXTURES / "text/stacks.dat.xz").read()
    text = lzma.open(FIXTURES / "text/stacks.txt.xz", "rt").read()
    wanted = {line.split()[1] for line in text.splitlines() if line.startswith(" => ")}
    wanted = {name for name in wanted if name.isidentifier()}
    shown = run(ktr32, "report", "-", stdin=trace).out
    assert len(wanted) > 10 and wanted <= set(shown.replace("+", " ").split())
    assert shown == ktr("report", "-", stdin=trace).out


def test_a_static_build_says_why_it_loads_no_plugin(ktr32):
    trace = lzma.open(FIXTURES / "text/events.dat.xz").read()
    result = run(ktr32, "report", "-", "--plugin", ktr32, stdin=trace, status=1)
    assert "linked statically" in result.err
