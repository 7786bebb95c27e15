"""
A test that takes `guest` runs once on each kernel of --kernels, in a guest shared with the others.
@pytest.mark.kernels("6.12", "6.12-rt") names other kernels for one test.
@pytest.mark.short_suite adds the oldest and the newest kernel to those that it runs on.
Runs that have the same folder in $KTR_CLAIMS share the files: the first to get to one runs it.
"""
import contextlib
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.guest import HIDE_DEBUG_FILES, Guest  # noqa: E402

USUAL_KERNELS = ("6.1", "6.12")
SHORT_SUITE_KERNELS = ("5.10", "newest")


def pytest_addoption(parser):
    parser.addoption("--kernels", default="5.10,6.1,6.12,6.12-rt,newest", help="the guests to use")
    parser.addoption("--any-kernel", action="store_true",
                     help="run every test on each of --kernels, whatever it is marked for")


def pytest_configure(config):
    os.environ.pop("DEBUGINFOD_URLS", None)
    config.addinivalue_line("markers", "kernels(*names): the guest kernels that a test runs on")
    config.addinivalue_line("markers", "short_suite: also runs on the oldest and newest kernel")


def kernels_of(test):
    if test.config.getoption("any_kernel"):
        return test.config.getoption("kernels").split(",")
    marker = test.get_closest_marker("kernels")
    more = SHORT_SUITE_KERNELS if test.get_closest_marker("short_suite") else ()
    return sorted({*(marker.args if marker else USUAL_KERNELS), *more})


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", kernels_of(metafunc.definition))


def pytest_collection_modifyitems(config, items):
    def kernel_of(item):
        return item.callspec.params.get("kernel", "") if hasattr(item, "callspec") else ""

    chosen = ["", *config.getoption("kernels").split(",")]
    # Tests that boot a guest of their own come first, so that the shared one boots only once.
    items[:] = sorted((item for item in items if kernel_of(item) in chosen),
                      key=lambda item: (kernel_of(item), "guest" in item.fixturenames))


def pytest_runtest_setup(item):
    if "KTR_CLAIMS" in os.environ:
        claim = Path(os.environ["KTR_CLAIMS"], f"{item.path.name} {item.config.option.kernels}")
        with contextlib.suppress(FileExistsError):
            claim.symlink_to(str(os.getpid()))
        if os.readlink(claim) != str(os.getpid()):
            pytest.skip("another run has this file")


@pytest.fixture(scope="session")
def running_guests():
    guests = {}
    yield guests
    for guest in guests.values():
        guest.close()


@pytest.fixture(autouse=True)
def one_guest_at_a_time(running_guests, request):
    shared = request.getfixturevalue("kernel") if "guest" in request.fixturenames else None
    for kernel in set(running_guests) - {shared}:
        running_guests.pop(kernel).close()


@pytest.fixture
def guest(kernel, running_guests, request):
    if kernel not in running_guests:
        running_guests[kernel] = Guest(kernel)
    running_guests[kernel].enter_new_folder()
    failures = request.session.testsfailed
    yield running_guests[kernel]
    # What a failed test leaves running would fail the next ones too.
    if request.session.testsfailed > failures:
        running_guests.pop(kernel).close()


@pytest.fixture
def random_addresses(guest):
    """Each program is loaded somewhere else, as on a real machine."""
    guest.sh("echo 2 >/proc/sys/kernel/randomize_va_space")
    yield
    guest.sh("echo 0 >/proc/sys/kernel/randomize_va_space")


@pytest.fixture
def debug_files(guest):
    """Lets the guest see the system's debug information."""
    guest.sh("umount /usr/lib/debug")
    yield
    guest.sh(HIDE_DEBUG_FILES)
