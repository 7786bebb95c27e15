"""No guest has two kinds of core, so a stand-in binds a software counter to each of its CPUs."""
import json

import pytest

from support.names import build
from support.tools import FIXTURES


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("setting", ["", "OLD_KERNEL=1"], ids=["by PMU", "by CPU"])
def test_a_count_is_the_sum_over_all_kinds_of_core(guest, setting):
    build(guest.folder, "errands", "-pthread")
    build(guest.folder, "hybrid", "-shared", "-fPIC", "-D_GNU_SOURCE")
    done = guest.sh(f"""unshare -m sh -c '
        mount --bind {FIXTURES}/hybrid-pmus /sys/bus/event_source/devices &&
        {setting} ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./hybrid \\
            ktr stat -e instructions,page-faults --format json \\
            sh -c "taskset -c 0 ./errands spin; taskset -c 1 ./errands fault"'""")
    summed, whole = json.loads(done.out)["tables"]["counters"]
    assert summed["raw_count"] == whole["count"] > 5000
    assert summed["count"] == pytest.approx(whole["count"], rel=0.01)
