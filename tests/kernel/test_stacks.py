"""Stacks and samples from the perf side band, against programs whose stacks are known."""
import json
import re
from collections import Counter

import pytest

from support.state import AWAIT, TRACEFS
from support.tools import BUILD, ROOT, WORKLOADS, events, info, ktr, listing, run

PROGRAMS = WORKLOADS / "stacks"
STACKED = PROGRAMS / "stacked"
INTERRUPTIBLE = 1


def stacks(trace, event="ktr:stack"):
    lines = run(BUILD / "tests/unit/stacks/print-stacks", trace).out.splitlines()
    return [stack for stack in map(json.loads, lines) if stack["event"] == event]


def names(stack):
    return [frame["name"] for frame in stack["frames"]]


def sleeps(trace):
    """A task that has just woken may be preempted with the same stack, and that is no sleep."""
    switches = events(trace, "-e", "sched_switch")

    def left_to_sleep(stack):
        states = [switch["fields"]["prev_state"] for switch in switches
                  if switch["fields"]["prev_pid"] == stack["pid"]
                  and switch["ts_ns"] <= stack["ts_ns"]]
        # The very first stack may be of a switch just before tracing went on.
        return states[-1:] == [INTERRUPTIBLE]

    return [stack for stack in stacks(trace)
            if names(stack)[-3:] == ["do_nanosleep", "schedule", "__schedule"]
            and left_to_sleep(stack)]


def own_calls(stack):
    """The frames outside libc and the kernel, outermost first."""
    return " ".join(frame["name"] for frame in stack["frames"]
                    if not frame["is_kernel"] and frame["object"] != "libc.so.6")


def test_a_sleep_in_libc_shows_its_caller_after_the_binary_is_gone(guest, random_addresses):
    guest.sh(f"cp {WORKLOADS}/known /tmp/gone\n"
             "ktr record --offcpu -- sh -c '/tmp/gone sleeps 3; rm /tmp/gone'")
    trace = guest / "trace.ktr"
    found = sleeps(trace)
    assert Counter(map(own_calls, found)) == {"_start main nap_short": 6, "_start main nap_long": 3}
    assert not any(stack["is_cut"] for stack in found)

    frame = next(frame for stack in found for frame in stack["frames"]
                 if frame["name"] == "nap_long")
    source = (ROOT / "tests/workloads/known.c").read_text().splitlines()
    assert frame["file"].endswith("known.c") and "nap_long(void)" in source[frame["line"] - 1]
    assert f"Build ID: {frame['build_id']}\n" in run("readelf", "-n", WORKLOADS / "known").out
    assert run("addr2line", "-fe", WORKLOADS / "known", hex(frame["address"])).out \
        .startswith("nap_long\n")

    ktr("export", trace, "-o", guest / "trace.dat")
    assert sorted(map(names, sleeps(guest / "trace.dat"))) == sorted(map(names, found))
    printed = run("trace-cmd", "report", guest / "trace.dat").out
    assert len(re.findall(r" stack: +tgid=\d+ cause=\d+ cut=\d estimated=0 kernel=", printed)) \
        == len(stacks(trace))


@pytest.mark.kernels("6.12")
def test_forks_execs_libraries_signals_jit_code_and_deep_stacks(guest, random_addresses):
    run("g++", "-O1", ROOT / "tests/workloads/stacks/shapes.cc", "-o", guest / "shapes")
    guest.sh(f"cp {PROGRAMS}/*.so .\n"
             f"ktr record --offcpu {STACKED} nap signal fork dlopen jit deep"
             f" exec {STACKED}-fp deep exec ./shapes\n"
             "rm /tmp/perf-*.map")
    found = {own_calls(stack): stack for stack in sleeps(guest / "trace.ktr")}
    assert {calls: stack["is_cut"] for calls, stack in found.items()} == {
        "_start main outer inner": False,
        "_start main interrupted on_signal inner": False,
        "_start main forks in_child inner": False,
        "_start main load first_nap": False,
        "_start main load second_nap": False,
        "_start main run_generated JS:*generated script.js:1 inner": False,
        # Eight kilobytes are copied. Beyond them, only frame pointers lead on.
        "descend " * 8 + "inner": True,
        "main " + "descend " * 30 + "inner": True,
        "_start main shapes::Box<int>::rest": False,
    }
    assert len({stack["tgid"] for stack in found.values()}) == 2


def check_each_stack_follows_its_switch(trace):
    """Returns how many there are."""
    last_switch, count = {}, 0
    for event in events(trace):
        if event["event"] == "sched:sched_switch":
            last_switch[event["cpu"]] = event
        elif event["event"] == "ktr:stack" and event["cpu"] in last_switch:
            switch = last_switch[event["cpu"]]
            if switch and switch["fields"]["prev_pid"] == event["pid"]:
                last_switch[event["cpu"]] = None
                count += 1
    return count


@pytest.mark.kernels("6.12")
def test_every_switch_of_a_thread_has_its_stack(guest):
    guest.sh("ktr record --offcpu known pingpong 300")
    trace = guest / "trace.ktr"
    in_loop = [stack for stack in stacks(trace) if "ping_pong" in names(stack)]
    assert info(trace)["lost"] == 0
    assert len(in_loop) >= 600 - 2 and len({stack["pid"] for stack in in_loop}) == 2
    assert {stack["cause"] for stack in in_loop} == {"sched:sched_switch"}
    assert {names(stack)[-1] for stack in in_loop} == {"__schedule"}
    # The side band starts a moment before the events do.
    assert check_each_stack_follows_its_switch(trace) >= len(stacks(trace)) - 2


@pytest.mark.kernels("6.12")
def test_frame_pointers_alone_miss_the_caller_of_libc(guest):
    guest.sh(f"ktr record --offcpu --unwind fp {STACKED}-fp nap")
    assert [own_calls(stack) for stack in sleeps(guest / "trace.ktr")] == ["main outer"]


@pytest.mark.kernels("6.12")
def test_a_running_process_whose_binary_was_deleted(guest):
    guest.sh(f"""cp {STACKED} /run/gone; /run/gone forever & pid=$!
        until grep -qs nanosleep /proc/$pid/wchan; do sleep 0.05; done; rm /run/gone
        naps='sed -n s/^voluntary_ctxt_switches://p /proc/'$pid/status
        three_more="old=\\$($naps); until ((\\$($naps) > old + 2)); do sleep 0.1; done"
        ktr record --offcpu -P $pid -o one.ktr bash -c "$three_more" &&
            ktr record --offcpu -a -o all.ktr bash -c "$three_more"
        status=$?; kill $pid; exit $status""")
    assert {own_calls(stack) for stack in sleeps(guest / "one.ktr")} == {"_start main outer inner"}
    assert "_start main outer inner" in map(own_calls, sleeps(guest / "all.ktr"))
    assert all(stack["pid"] for stack in stacks(guest / "all.ktr"))


@pytest.mark.kernels("6.12")
def test_what_a_program_names_as_its_debug_file_is_not_opened_blindly(guest):
    """To open free_buffer empties that instance, and to open the pipe would block."""
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={STACKED}", WORKLOADS / "known",
        guest / "linked")
    run("gcc", "-g", "-gsplit-dwarf", "-pthread", ROOT / "tests/workloads/known.c",
        "-o", guest / "split")
    dwo, = guest.folder.glob("*.dwo")
    done = guest.sh(f"""
        theirs={TRACEFS}/instances/theirs
        mkdir $theirs; trap "rmdir $theirs" EXIT
        echo their words >$theirs/trace_marker
        ln -s $theirs/free_buffer {STACKED.name}
        mkfifo /run/pipe; ln -sf /run/pipe {dwo}
        before=$(<$theirs/buffer_size_kb)
        ktr record --offcpu sh -c './linked sleeps 1; ./split sleeps 1' >&2 || exit
        rm /run/pipe
        echo $before $(<$theirs/buffer_size_kb) $(grep -c 'their words' $theirs/trace)""",
                    timeout=60)
    before, after, marks = done.out.split()
    assert (after, marks) == (before, "1")
    assert Counter(map(own_calls, sleeps(guest / "trace.ktr")))["_start main nap_long"] == 2


@pytest.mark.kernels("6.12")
def test_a_thread_that_is_born_while_ktr_sets_up_has_stacks(guest):
    """A pipe in the place of kallsyms holds ktr between its pid filter and its perf events."""
    run("gcc", "-O1", "-pthread", ROOT / "tests/workloads/stacks/late_thread.c",
        "-o", guest / "late")
    guest.sh(AWAIT + """
        mkfifo /run/go /run/symbols
        ./late </run/go & pid=$!
        exec 4>/run/go
        unshare -m sh -c "mount --bind /run/symbols /proc/kallsyms &&
            exec ktr record --offcpu -P $pid sh -c 'echo >/run/go; tail --pid $pid -f /dev/null'" &
        exec 5>/run/symbols
        echo >&4
        await '[[ $(ls /proc/$pid/task | wc -l) == 2 ]]'
        cat /proc/kallsyms >&5; exec 5>&-
        wait $!; status=$?; rm /run/go /run/symbols; exit $status""")
    assert [own_calls(stack) for stack in sleeps(guest / "trace.ktr")] == ["latecomer"] * 3


@pytest.mark.kernels("6.12")
def test_frames_in_modules(guest):
    # The host may answer a single request before the task has gone to sleep.
    guest.sh("echo >file; ktr record --offcpu sync" + " file" * 100)
    frames = {(frame["name"], frame["object"]) for stack in stacks(guest / "trace.ktr")
              for frame in stack["frames"]}
    assert {("p9_client_rpc", "[9pnet]"), ("v9fs_file_fsync_dotl", "[9p]")} <= frames


@pytest.mark.kernels("6.12")
def test_a_bpf_program_that_is_loaded_meanwhile_has_its_own_name(guest):
    run("gcc", ROOT / "tests/workloads/stacks/bpf_programs.c", "-o", guest / "hold")
    (guest / "record").write_text("""
        export RECORDER=$$
        exec ktr record -p function -l bpf_get_numa_node_id --func-stack \\
            ./hold newer 'kill -INT $RECORDER; tail --pid $RECORDER -f /dev/null'""")
    guest.sh("./hold older 'sh record'")
    shown = ktr("report", guest / "trace.ktr").out
    assert set(re.findall(r"bpf_prog_[0-9a-f]+_(\w+)", shown)) == {"newer"}


@pytest.mark.kernels("6.12")
def test_samples_are_of_the_command_and_stand_for_a_period(guest):
    guest.sh("ktr record --profile=499 known burn 5")
    samples = stacks(guest / "trace.ktr", "ktr:sample")
    major, minor = (sum(name in names(sample) for sample in samples)
                    for name in ("burn_major", "burn_minor"))
    assert major and minor
    assert {sample["cpu_ns"] for sample in samples} == {10**9 // 499}
    assert not {"ktr", "[unknown]"} & {frame["object"] for sample in samples
                                       for frame in sample["frames"]}
    assert {event["comm"] for event in events(guest / "trace.ktr", "-e", "ktr:sample")} \
        == {"known"}


@pytest.mark.kernels("6.12")
def test_samples_in_the_vdso_reach_their_caller(guest):
    guest.sh(f"ktr record --profile {STACKED} clock")
    inside = [sample for sample in stacks(guest / "trace.ktr", "ktr:sample")
              if sample["frames"][-1]["object"] == "[vdso]"]
    assert inside and all(own_calls(sample).startswith("_start main read_clock ")
                          for sample in inside)


@pytest.mark.kernels("6.12")
def test_other_counters(guest):
    guest.sh(f"ktr record --profile-event page-faults {STACKED} faults")
    samples = stacks(guest / "trace.ktr", "ktr:sample")
    assert any(own_calls(sample) == "_start main touch_pages" for sample in samples)
    assert {sample["cpu_ns"] for sample in samples} == {0}
    assert "cannot sample cycles" in guest.sh("ktr record --profile-event cycles true", 1).err
    assert "cache-misses" in guest.sh("ktr record --profile-event cache-mises true", 2).err


@pytest.mark.kernels("6.12")
def test_ids_in_a_pid_namespace_are_ftraces(guest):
    guest.sh("unshare --pid --fork --mount-proc"
             f" ktr record --offcpu --profile sh -c '{STACKED} fork clock; true'")
    trace = guest / "trace.ktr"
    switched = {event["fields"]["prev_pid"] for event in events(trace, "-e", "sched_switch")
                if event["fields"]["prev_comm"] == "stacked"}
    child, = (stack for stack in sleeps(trace) if "in_child" in names(stack))
    parent, = {(sample["pid"], sample["tgid"]) for sample in stacks(trace, "ktr:sample")
               if "read_clock" in names(sample)}
    assert {child["pid"], parent[0]} == {child["tgid"], parent[1]} == switched


@pytest.mark.kernels("6.12")
def test_stacks_are_stored_or_counted_as_lost(guest):
    """While ktr is stopped, the rings overflow. The last loss has no later record to tell of it."""
    guest.sh("""ktr record --offcpu -b 1M sh -c 'kill -STOP $PPID; known pingpong 300 >done' &
        until [[ -s done ]]; do sleep 0.1; done; kill -CONT $!; wait $!""")
    trace = guest / "trace.ktr"
    lost = sum(line.get("lost", 0) for line in listing(trace))
    traced = {event["fields"]["child_pid"] for event in events(trace, "-e", "ktr:fork")} \
        | {stack["pid"] for stack in stacks(trace)}
    switches = sum(event["fields"]["prev_pid"] in traced
                   for event in events(trace, "-e", "sched_switch"))
    assert lost > 300
    # The count may take in tasks that were born meanwhile, which the kernel's filter passes.
    assert len(stacks(trace)) < switches <= len(stacks(trace)) + lost + 2


@pytest.mark.kernels("6.12")
def test_without_perf_events_ftraces_stacks_serve(guest):
    said = guest.sh(f"{PROGRAMS}/without-perf ktr record --offcpu --profile known sleeps 1").err
    assert "using ftrace's stacks" in said and "without a profile" in said
    kernel = [names(stack) for stack in stacks(guest / "trace.ktr", "ftrace:kernel_stack")]
    assert sum(stack[-3:] == ["do_nanosleep", "schedule", "__schedule"] for stack in kernel) == 3
    said = guest.sh(f"{PROGRAMS}/without-perf ktr record --profile true", 1).err
    assert "CONFIG_PERF_EVENTS" in said


@pytest.mark.kernels("6.12")
def test_throttling_and_too_high_a_rate_are_told(guest):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    said = guest.sh(f"""old=$(<{limit}); trap "echo $old >{limit}" EXIT
        ktr record --profile=2000 sh -c 'echo 100 >{limit}; known burn 3' || exit
        ! ktr record --profile=2000 -o other.ktr true""").err
    assert "suspended sampling" in said and "Use --profile=100," in said
