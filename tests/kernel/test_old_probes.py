"""Before Linux 5.4, which no guest has, a second probe of one name replaces the first."""
import pytest

from support.probe_workloads import build_all
from support.state import TRACEFS
from support.tools import tables


@pytest.mark.kernels("5.10")
def test_each_return_has_its_own_event_where_the_kernel_cannot_append(guest):
    """The kernel is real. Only its README is made to read as an old one's."""
    record = (f"ktr record --uprobe {build_all() / 'shapes'}:by_switch "
              f"sh -c 'cut -d\\  -f1 {TRACEFS}/uprobe_events; {build_all() / 'shapes'} 12 >&2'")
    shared = guest.sh(record).out.split()
    guest.sh(f"sed 's,Create/append/,Add/,' {TRACEFS}/README >README")
    (guest / "record.sh").write_text(f"mount --bind README {TRACEFS}/README && {record}")
    apart = guest.sh("unshare -m bash record.sh").out.split()
    assert len(set(shared)) < len(shared) == len(apart) == len(set(apart))
    assert [row["count"] for row in tables(guest / "trace.ktr", "--functions")["functions"]] == [6]
