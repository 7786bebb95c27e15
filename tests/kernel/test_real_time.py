"""timerlat, osnoise and the span `timer`, beside rtla and cyclictest."""
import json
import re

import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.story import keyed
from support.tools import events, info, ktr, tables

pytestmark = pytest.mark.kernels("6.12-rt")

OSNOISE = f"{TRACEFS}/osnoise"
SETTINGS = f"(cd {OSNOISE}; grep '' cpus options print_stack *_us ../tracing_thresh)"


def beside_rtla(guest, tracer, flags):
    """
    The kernel gives each sample to every instance, and has no threads while it has no CPUs. So
    both tools see exactly the same. Returns rtla's numbers by CPU, and leaves the kernel's text.
    """
    with unchanged(guest):
        done = guest.sh(AWAIT + f"""
            echo >{OSNOISE}/cpus
            ktr start -p {tracer} -e osnoise -b 4M
            rtla {tracer} top -q {flags} & rtla=$!
            ours=$(echo {TRACEFS}/instances/ktr_*) theirs={TRACEFS}/instances/{tracer}_top
            await "grep -qs {tracer} $theirs/current_tracer && grep -q 1 $theirs/tracing_on &&
                   grep -q nanosleep /proc/$rtla/wchan"
            echo 0-1 >{OSNOISE}/cpus
            for cpu in 0 1; do
                await "grep -qs 'read events: [1-9]' $theirs/per_cpu/cpu$cpu/stats"
            done
            echo >{OSNOISE}/cpus
            await "! grep -q '^entries: [1-9]' $theirs/per_cpu/*/stats &&
                   grep -q nanosleep /proc/$rtla/wchan"
            kill -INT $rtla; wait $rtla
            echo 0 >$ours/tracing_on; cat $ours/trace >kernel.txt
            ktr stop; echo 0-1 >{OSNOISE}/cpus""")
    rows = re.findall(r"(?m)^ *(\d) #(.*)", done.out)
    return {int(cpu): [float(number) for number in re.findall(r"[\d.]+", row)] for cpu, row in rows}


def assert_lines_are_the_kernels(guest):
    def bodies(text):
        return sorted(re.findall(r"(?m)^.*?\[(\d+)\].*? \d+\.\d{6}: (.*)", text))

    assert bodies(ktr("report", guest / "trace.ktr").out) == \
        bodies((guest / "kernel.txt").read_text())


def test_timerlat_agrees_with_rtla(guest):
    theirs = beside_rtla(guest, "timerlat", "-n -p 20000")
    ours = keyed(tables(guest / "trace.ktr", "--timerlat")["timerlat"], "cpu context",
                 "count min_ns avg_ns max_ns")
    assert sorted(theirs) == [0, 1]
    for cpu, (count, _, *irq, _, least, mean, most) in theirs.items():
        assert ours[cpu, "irq"] == (count, *irq)
        assert ours[cpu, "thread"][1:] == (least, mean, most)
    assert_lines_are_the_kernels(guest)


def test_osnoise_agrees_with_rtla(guest):
    theirs = beside_rtla(guest, "osnoise", "-p 100000 -r 10000 -T 50")
    found = tables(guest / "trace.ktr", "--osnoise")
    assert sorted(theirs) == [0, 1]
    for row in found["osnoise"]:
        assert theirs[row["cpu"]] == [
            row["periods"], row["runtime_ns"] / 1000, row["noise_ns"] / 1000,
            pytest.approx(row["available_percent"], abs=0.01), row["max_noise_ns"] / 1000,
            row["max_single_ns"] / 1000,
            *(row[name] for name in "hw nmi irq softirq thread".split())]
    assert sum(row["count"] for row in found["noise_sources"] if row["source"] == "hw") == \
        sum(row["hw"] for row in found["osnoise"])
    assert_lines_are_the_kernels(guest)


@pytest.fixture
def odd_settings(guest):
    """As a killed rtla might leave them. Under these, a threshold would panic the machine."""
    def write(**values):
        guest.sh("; ".join(f"echo {value} >{OSNOISE}/{name}" for name, value in values.items()))

    write(cpus=0, timerlat_period_us=77000, runtime_us=3000, period_us=4000, stop_tracing_us=1,
          options=f"PANIC_ON_STOP >{OSNOISE}/options; echo NO_OSNOISE_WORKLOAD")
    before = guest.sh(SETTINGS).out
    with unchanged(guest):
        yield
    assert guest.sh(SETTINGS).out == before
    write(cpus="0-1", timerlat_period_us=1000, period_us=1000000, runtime_us=1000000,
          stop_tracing_us=0, options="DEFAULTS")


@pytest.mark.parametrize("flags, settings, threads", [
    ("--timerlat --period 50ms --tracer-priority 42 --threshold 1000s",
     {"timerlat_period_us:50000", "stop_tracing_total_us:1000000000"}, "timerlat/1 FF 42 -"),
    ("--osnoise --period 200ms --runtime 5ms --tracer-priority o:7 --threshold 9us",
     {"period_us:200000", "runtime_us:5000", "../tracing_thresh:9"}, "osnoise/1 TS - 7"),
], ids=["timerlat", "osnoise"])
def test_settings_apply_and_are_restored_after_a_kill(guest, odd_settings, flags, settings,
                                                      threads):
    done = guest.sh(AWAIT + f"""
        ktr record {flags} --cpus 1 -b 1M & recorder=$!
        await '[[ -e trace.ktr ]]'
        {SETTINGS}
        echo $(ps -C timerlat/0,timerlat/1,osnoise/0,osnoise/1 -o comm=,cls=,rtprio=,ni=)
        taskset -cp $recorder
        ktr record --timerlat -o second.ktr true
        guard=$(pgrep -P $recorder -x ktr-guard)
        kill -KILL $recorder
        await "! grep -qs '^State:.[^Z]' /proc/$guard/status" """)
    assert settings | {"cpus:1", "stop_tracing_us:0", threads} <= set(done.out.splitlines())
    assert done.out.endswith("affinity list: 0\n")
    assert "tracer is running already" in done.err


def test_the_priority_outlasts_a_pause_and_a_save(guest):
    done = guest.sh("""
        set -e
        ktr start --timerlat --period 50ms --cpus 1 --tracer-priority r:42 -b 64K
        ktr pause; ktr resume; ps -C timerlat/1 -o cls=,rtprio=
        ktr save; ps -C timerlat/1 -o cls=,rtprio=
        ktr reset --all""")
    assert done.out.split() == ["RR", "42"] * 2


def test_a_threshold_ends_the_recording_at_that_latency(guest, odd_settings):
    """The command lowers it, so that the first latency to reach it is surely a recorded one."""
    done = guest.sh(f"""
        ktr record --timerlat --period 100ms --threshold 1000s --cpus 1 --profile=50 -b 1M \\
            sh -c 'echo 1 >{OSNOISE}/stop_tracing_total_us; exec sleep 1000' &&
        echo 0 >{OSNOISE}/stop_tracing_total_us""")
    assert "reached --threshold" in done.err and "was off" not in done.err
    trace = guest / "trace.ktr"
    sample = events(trace, "-F", "timerlat: context == 1", "--strict")[-1]
    assert events(trace)[-1]["ts_ns"] <= info(trace)["end_ns"] <= \
        events(trace, "-e", "ftrace", "-e", "osnoise")[-1]["ts_ns"] + 1
    spans = tables(trace, "--hist", "timerlat", "--top", 10_000)["worst"]
    assert sample["fields"]["timer_latency"] in [span["duration_ns"] for span in spans]


def test_wrong_settings_are_refused(guest):
    for flags, cause in [("--timerlat --period 10us", "from 100us to 1s"),
                         ("--timerlat --runtime 1ms", "is for --osnoise"),
                         ("--osnoise --period 1s --runtime 2s", "not be longer"),
                         ("--osnoise --tracer-priority 1", "starve the machine"),
                         ("-e sched --period 1ms", "are for --timerlat")]:
        assert cause in guest.sh(f"ktr record {flags} true", status=2).err


def test_timer_spans_are_cyclictests_latencies(guest):
    """The three runs sleep on the monotonic clock, on the real-time one, and on a POSIX timer."""
    done = guest.sh("""
        ktr record --when 'timer > 1000s' --last 10m -o all.ktr -e sched_switch bash -c '
            for way in "" -c1 -x; do cyclictest -q -N -p 80 -i 20000 -l 20 $way; done
            kill -USR2 $PPID'""")
    trace = guest / "all-1.ktr"
    runs = [(int(pid), int(most))
            for pid, most in re.findall(r"\( *(\d+)\).*Max: *(-?\d+)", done.out)]
    rows = tables(trace, "--hist", "timer:real-time", "--by", "pid")["spans"]
    ours = keyed(rows, "pid", "max_ns")
    assert len(runs) == 3 and all(ours[pid] for pid, _ in runs)
    # After an overrun of a POSIX timer, cyclictest counts from the wrong period.
    assert all(ours[pid] <= most for pid, most in runs[:2])
    told = ktr("why", "timer", trace, "--comm", "cyclictest", "--format", "json").out
    [why] = json.loads(told)["tables"]["span"]
    assert why["span_ns"] == ours[why["pid"]] >= max(ours[pid] for pid, _ in runs)
    # The first one's timers were due at the times that it asked for, or armed after those.
    first = "--pid", runs[0][0]
    due = {max(event["fields"]["expires"], event["ts_ns"])
           for event in events(trace, "-e", "hrtimer_start", *first)}
    assert {span["start_ns"] for span in tables(trace, "--hist", "timer", *first)["worst"]} <= due
