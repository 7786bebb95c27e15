"""Each CUnit case, as a test of its own."""
import json
import subprocess

import pytest

from support.tools import BUILD


def cases():
    for test in json.loads((BUILD / "meson-info/intro-tests.json").read_text()):
        program = test["cmd"][0]
        for name in subprocess.check_output([program, "--list"], text=True).split():
            yield pytest.param(program, name, id=f"{test['name']}:{name}")


@pytest.mark.parametrize("program, name", cases())
def test_unit(program, name):
    result = subprocess.run([program, name], capture_output=True, errors="replace", timeout=120)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
