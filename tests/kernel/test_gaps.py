"""CPUs and tasks that lack perf events get them, and the file tells of the time in between."""
import json
from collections import Counter

import pytest

from support.names import build
from support.profiles import profile, samples
from support.tools import BUILD, events, info, ktr, run

pytestmark = pytest.mark.kernels("6.12")

INTERRUPTIBLE = 1
CPU = "/sys/devices/system/cpu/cpu1/online"
# A file is whole at every moment, so it shows when ktr has mended a gap.
MENDED = "until ktr report $1 -e ktr:gap 2>&1 | grep -q cause=; do sleep 0.1; done"
COMES_BACK = f"""echo 0 >{CPU}; echo 1 >{CPU}
    if [[ $1 ]]; then {MENDED}; else sleep 2; fi
    taskset -c 1 ./errands spin fault"""


@pytest.fixture
def errands(guest):
    build(guest.folder, "errands", "-pthread")
    (guest / "comes-back").write_text(COMES_BACK)
    guest.sh("install -o nobody -m 4755 errands /run/setuid; install -m 4755 errands /run/setroot")
    yield
    guest.sh(f"rm /run/setuid /run/setroot; echo 1 >{CPU}")


def gaps(trace):
    return [(event["fields"]["cause"], event["cpu"], event["comm"])
            for event in events(trace, "-e", "ktr:gap")]


def says_so(trace):
    assert info(trace)["stack_gaps"] and not info(trace)["lost"]
    assert "gap" in ktr("report", trace, "--profile", "--strict", status=3).err
    return True


def naps(trace):
    """How many stacks each thread has of its sleeps in nap(). It may be preempted there too."""
    states, counts = {}, Counter()
    lines = run(BUILD / "tests/unit/stacks/print-stacks", trace).out.splitlines()
    found = [stack for stack in map(json.loads, lines) if stack["event"] == "ktr:stack"
             and {"nap", "do_nanosleep"} <= {frame["name"] for frame in stack["frames"]}]
    for item in sorted(events(trace, "-e", "sched_switch") + found, key=lambda item: item["ts_ns"]):
        if "fields" in item:
            states[item["fields"]["prev_pid"]] = item["fields"]["prev_state"]
        elif states.get(item["pid"]) == INTERRUPTIBLE:
            counts[item["pid"]] += 1
    return list(counts.values())


def counters(done):
    shown = json.loads(done.out)
    return {row["name"]: row for row in shown["tables"]["counters"]}, " ".join(shown["notes"])


@pytest.mark.parametrize("before", ["", f"echo 0 >{CPU}"], ids=["returns", "late"])
def test_a_cpu_that_comes_online_is_sampled(guest, errands, before):
    guest.sh(f"""{before}
        ktr record -a --profile=199 --unwind fp -o all.ktr bash comes-back all.ktr || exit
        {before}
        ktr record --profile=199 --unwind fp -o own.ktr bash comes-back own.ktr""")
    for name in "all.ktr", "own.ktr":
        assert profile(guest / name, "--cpu", "1")["spin"]["total_ns"]
        # A process that is born there meanwhile is found late, which is a gap of its own.
        assert {gap[:2] for gap in gaps(guest / name) if gap[0] != "joined"} == {("cpu-online", 1)}
        assert says_so(guest / name)


def test_a_cpu_that_comes_back_is_counted(guest, errands):
    rows, notes = counters(guest.sh("ktr stat -a --cpus 1 -e page-faults --format json"
                                    " taskset -c 0 bash comes-back"))
    assert 5000 < rows["page-faults"]["count"] < 10000
    assert rows["page-faults"]["state"] == "partial" and "CPU that came online" in notes


def test_a_set_user_id_program_and_its_child_have_their_stacks(guest, errands):
    guest.sh("ktr record --offcpu --profile=199 sh -c '/run/setuid fork nap spin; :'")
    trace = guest / "trace.ktr"
    assert naps(trace) == [3, 3]
    assert profile(trace, "--comm", "setuid")["spin"]["total_ns"]
    ktr("info", trace, "--strict")


def test_the_kernel_takes_a_tasks_own_events_from_it_which_is_a_gap(guest, errands):
    guest.sh("ktr record --sched --profile-event page-faults"
             " sh -c 'kill -STOP $PPID; /run/setuid; sleep 0; kill -CONT $PPID'")
    trace = guest / "trace.ktr"
    assert [gap[0] for gap in gaps(trace)] == ["setuid"] and says_so(trace)
    for choice in ("--comm", "sleep"), ("-e", "sched_switch"):
        ktr("export", trace, *choice, "-o", guest / "part.ktr")
        assert says_so(guest / "part.ktr")


def test_one_that_a_user_may_not_watch_is_a_gap_for_as_long_as_it_runs(guest, errands):
    setting = "/proc/sys/kernel/perf_event_paranoid"
    done = guest.sh(f"""old=$(<{setting}); trap "echo $old >{setting}" EXIT; echo 1 >{setting}
        cp $(which ktr) /run/ktr-copy; cd /tmp
        user="setpriv --reuid 65534 --regid 65534 --clear-groups /run/ktr-copy"
        $user record --profile -o - /run/setroot nap spin nap >$OLDPWD/trace.ktr &&
            $user stat -e page-faults --format json /run/setroot nap nap nap nap
        rm /run/ktr-copy""")
    missed = sum(event["fields"]["duration_ns"]
                 for event in events(guest / "trace.ktr", "-e", "ktr:gap"))
    assert missed > 600e6 and not any(sample["frames"][-1]["name"] == "spin"
                                      for sample in samples(guest / "trace.ktr"))
    assert "could not be counted" in counters(done)[1]


def test_a_set_user_id_program_is_counted_once(guest, errands):
    rows, notes = counters(guest.sh("""(sleep 3; touch /run/go) &
        ktr stat -e page-faults --format json /run/setuid fork await /run/go fault; rm /run/go"""))
    assert 10000 < rows["page-faults"]["count"] < 11000
    assert rows["page-faults"]["state"] == "partial" and "set-user-id" in notes


def test_threads_that_keep_being_born_while_ktr_sets_up_have_each_stack_once(guest, errands):
    guest.sh("""./errands relay stop & pid=$!
        ktr record --offcpu -P $pid sh -c "sleep 1; touch stop; tail --pid $pid -f /dev/null" """)
    assert naps(guest / "trace.ktr") == [3]


def test_a_process_that_is_born_while_ktr_sets_up_has_stacks(guest, errands):
    """A pipe in the place of kallsyms holds ktr between its pid filter and its perf events."""
    guest.sh("""mkfifo /run/symbols
        ./errands await go fork make forked await started nap & pid=$!
        unshare -m sh -c "mount --bind /run/symbols /proc/kallsyms &&
            exec ktr record --offcpu -P $pid sh -c 'touch started; tail --pid $pid -f /dev/null'" &
        exec 5>/run/symbols
        touch go; ./errands await forked
        cat /proc/kallsyms >&5; exec 5>&-
        wait $!; status=$?; rm /run/symbols; exit $status""")
    assert naps(guest / "trace.ktr") == [3, 3]
    ktr("info", guest / "trace.ktr", "--strict")
