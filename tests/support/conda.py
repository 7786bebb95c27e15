"""Checkers that Debian lacks, from conda-forge. Each set of packages is fetched once, and kept."""
import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ktr-conda"


def _fetch(folder, packages, alone):
    if not shutil.which("micromamba"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs micromamba, to fetch {' and '.join(packages)} from conda-forge")
    # Packages hold the path that they were installed to, so the folder cannot be renamed later.
    shutil.rmtree(folder, ignore_errors=True)
    done = subprocess.run(
        ["micromamba", "create", "--yes", "--quiet", "--no-pyc", "--root-prefix", CACHE / "root",
         "--prefix", folder, "--override-channels", "--channel", "conda-forge",
         *["--no-deps"] * alone, *packages],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)
    assert done.returncode == 0, f"micromamba could not fetch {packages}:\n{done.stdout[-4000:]}"


def prefix(*packages, alone=False):
    """
    The folder that holds these packages, such as "duckdb-cli" or "viztracer=0.17", with what they
    depend on unless `alone`. Without micromamba, the test is skipped, or fails if $CI is set.
    """
    folder = CACHE / hashlib.sha256(repr((packages, alone)).encode()).hexdigest()[:12]
    complete = folder / ".complete"
    if not complete.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _fetch(folder, packages, alone)
                complete.touch()
    return folder
