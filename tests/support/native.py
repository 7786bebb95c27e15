"""Waiting for a ktr that records on this machine."""
import os
import select
import time


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_tracing(process):
    return any(name.startswith(f"ktr_{process.pid}_") for name in os.listdir("/run/ktr"))


def await_the_end_of_tracing(process):
    """Without reading any of its output."""
    assert select.select([process.stdout], [], [], 120)[0]
    wait_until(lambda: not is_tracing(process))
