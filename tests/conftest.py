"""
A test that takes `guest` runs once on each kernel of --kernels, in a guest shared with the others.
@pytest.mark.kernels("6.12", "6.12-rt") names other kernels for one test.
"""
import pytest

pytest.register_assert_rewrite("support")

from support.guest import HIDE_DEBUG_FILES, Guest  # noqa: E402

USUAL_KERNELS = ("6.1", "6.12")


def pytest_addoption(parser):
    parser.addoption("--kernels", default="6.1,6.12,6.12-rt", help="the guests to use")


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels(*names): the guest kernels that a test runs on")


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("kernels")
        metafunc.parametrize("kernel", marker.args if marker else USUAL_KERNELS)


def pytest_collection_modifyitems(config, items):
    def kernel_of(item):
        return item.callspec.params.get("kernel", "") if hasattr(item, "callspec") else ""

    chosen = ["", *config.getoption("kernels").split(",")]
    items[:] = sorted((item for item in items if kernel_of(item) in chosen), key=kernel_of)


@pytest.fixture(scope="session")
def running_guests():
    guests = {}
    yield guests
    for guest in guests.values():
        guest.close()


@pytest.fixture
def guest(kernel, running_guests, request):
    if kernel not in running_guests:
        while running_guests:
            running_guests.popitem()[1].close()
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
