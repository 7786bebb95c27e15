import pytest

from support.tools import ktr


@pytest.fixture(scope="session")
def verdicts():
    """What `ktr doctor` says. These tests need root and tracefs; the guests cover the rest."""
    lines = ktr("doctor", status=None).out.splitlines()[2:]
    found = {line[:18].strip(): line[18:].startswith("yes") for line in lines}
    if not found.get("system calls"):
        pytest.skip("this machine's kernel cannot be traced")
    return found


@pytest.fixture
def trace(verdicts, tmp_path):
    return tmp_path / "trace.ktr"
