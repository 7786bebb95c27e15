"""ktr's threads run where and how they were told to, and COMMAND as ktr was started."""
from collections import namedtuple

import pytest

from support.guest import Guest
from support.state import AWAIT
from support.tools import info

pytestmark = pytest.mark.kernels("6.12")

OTHER, FIFO = 0, 1
USUAL_TIMER_SLACK_NS = 50_000
URGENT = "ktr-reader", "ktr-stacks", "ktr-modules", "ktr-guard"
PLACED = "--recorder-cpus 1 -r 7"
GETPPID = "syscalls:sys_enter_getppid"

# As a COMMAND, it describes itself, and then each thread of ktr and of ktr's other children.
LOOK = """
for task in /proc/$$ /proc/$PPID/task/* $(printf '/proc/%s ' $(cat /proc/$PPID/task/*/children)); do
    [[ $task == /proc/$$ && $seen ]] && continue
    seen=yes
    { read -ra stat <$task/stat && status=$(<$task/status); } 2>/dev/null || continue
    [[ $status =~ THP_enabled:.([01]).*Cpus_allowed_list:.([0-9,-]+) ]] &&
        echo ${stat[1]} ${BASH_REMATCH[2]} ${stat[40]} ${stat[39]} ${stat[18]} ${BASH_REMATCH[1]}
done >places
echo $(</proc/$$/timerslack_ns) >slack
"""
Place = namedtuple("Place", "name cpus policy priority niceness has_huge_pages")


def places_under(guest, recorder):
    """COMMAND's, and those of ktr's threads."""
    (guest / "look").write_text(LOOK)
    guest.sh(f"{recorder} bash look")
    command, *threads = (Place(name.strip("()"), cpus, *map(int, numbers)) for name, cpus, *numbers
                         in map(str.split, (guest / "places").read_text().splitlines()))
    assert {"ktr-reader", "ktr-guard"} <= {thread.name for thread in threads}
    return command, threads


@pytest.mark.parametrize("recorder", ["record --profile -e", "stream -e", "record --last 1s -e",
                                      "top --format json --syscalls -e"])
def test_all_threads_are_placed_and_the_command_is_not(guest, recorder):
    command, threads = places_under(guest, f"nice -n 3 ktr {recorder} {GETPPID} {PLACED}")
    assert command == ("bash", "0-1", OTHER, 0, 3, True)
    assert int((guest / "slack").read_text()) == USUAL_TIMER_SLACK_NS
    assert {(thread.cpus, thread.has_huge_pages) for thread in threads} == {("1", False)}
    urgent = [threads[0], *(thread for thread in threads if thread.name in URGENT)]
    assert {(thread.policy, thread.priority) for thread in urgent} == {(FIFO, 7)}


def test_stop_is_placed_too(guest):
    guest.sh(AWAIT + f"""
        set -e
        ktr start -e {GETPPID} known syscalls 5
        mkfifo /tmp/placed
        ktr stop {PLACED} -o /tmp/placed & stop=$!
        await 'chrt -p $stop | grep -q "priority: 7" && taskset -p $stop | grep -q "mask: 2"'
        cat /tmp/placed >trace.ktr; rm /tmp/placed; wait $stop""")
    assert info(guest / "trace.ktr")["event_counts"] == {GETPPID: 10}


def test_a_place_that_cannot_be_had_is_an_error(guest):
    assert "no CPU 2" in guest.sh("ktr extract --recorder-cpus 2", status=1).err
    assert "real-time priority 7" in guest.sh(
        "setpriv --bounding-set -sys_nice ktr record -r 7 touch ran", status=1).err
    assert not list(guest.folder.iterdir())


def test_by_default_ktr_keeps_off_reserved_cpus(kernel):
    with Guest(kernel, cpus=3, kernel_args="isolcpus=1 nohz_full=2") as guest:
        command, threads = places_under(guest, f"taskset -c 1,2 ktr record -e {GETPPID}")
    assert command == ("bash", "1-2", OTHER, 0, 0, True)
    assert {thread.cpus for thread in threads} == {"0"}
    assert "ktr-idle" in {thread.name for thread in threads}
