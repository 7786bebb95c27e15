"""ktr hist, against known answers and a recording of the same run; and what -R collects."""
import json
import re
from collections import Counter

import pytest

from support.state import AWAIT, TRACEFS, tracefs_state, unchanged
from support.tools import events, info, ktr, tables

# The last tables are shown after the rest has been freed, which glibc then overwrites.
HIST = "env MALLOC_PERTURB_=165 ktr hist --format json --size 1024"
GETPPID = "syscalls:sys_enter_getppid"
OWN = 'COMM == "known"'
# The trigger that will end a histogram is the last to be set up.
READY = AWAIT + f"""
ready() {{
    await "(( \\$(grep -ls ^disable_hist {TRACEFS}/instances/*/events/ftrace/print/trigger |
        wc -l) == $1 ))"
}}
"""
WAKEUPS = ("SELECT start.pid, (end.TIMESTAMP - start.TIMESTAMP) AS took FROM sched_waking AS start "
           "JOIN sched_switch AS end ON start.pid = end.next_pid")
# Its name is the end of an entry, and the start of another.
ODD_NAME = "a } hitcount:\n{"


def result(guest, name):
    return json.loads((guest / name).read_text())


def counts(rows, *keys):
    return {row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys): row["count"]
            for row in rows if row["count"]}


def main_table(guest, name):
    return next(iter(result(guest, name)["tables"].values()))


def waits_for_a_cpu(trace, threads):
    """Each switch in, and those of them that follow a sleep or a birth."""
    every, woken, was_preempted = Counter(), Counter(), {}
    for event in events(trace, "-e", "sched_switch"):
        fields = event["fields"]
        was_preempted[fields["prev_pid"]] = not fields["prev_state"] & 255
        if fields["next_pid"] in threads:
            every[fields["next_pid"]] += 1
            woken[fields["next_pid"]] += not was_preempted.get(fields["next_pid"])
    return every, woken


@pytest.mark.kernels("6.12")
def test_beside_a_recording_of_the_same_run(guest):
    subjects = {"runqueue": "runqueue --by pid", "wakeup": "wakeup --by pid",
                "offcpu": "offcpu --by comm", "syscall": "syscall --by tgid",
                "value": "sys_exit.ret --by id",
                "pair": "'sys_enter(id == 1)..sys_exit' --by comm,ret"}
    with unchanged(guest):
        guest.sh(READY + f"""
            mkfifo /run/hist-go && exec 4<>/run/hist-go && rm /run/hist-go
            # So that the threads share no slot with one of the kernel's, whose ids are low.
            last=/proc/sys/kernel/ns_last_pid
            echo $((($(<$last) + 724) / 1024 * 1024 + 300)) >$last
            sh -c 'read x; known pingpong 100; : >done; read x' <&4 & target=$!
            await 'grep -q pipe_read /proc/$target/wchan'
            ktr record --sched --syscalls -P $target & others=$!
            {"".join(f"{HIST} {subject} -P $target >{name} & others+=' '$!; "
                     for name, subject in subjects.items())}
            ready {len(subjects)}; await '[[ -e trace.ktr ]]'
            echo >&4
            await '[[ -e done ]] && grep -q pipe_read /proc/$target/wchan'
            await '[[ $(sort -u {TRACEFS}/instances/*/set_event_pid) == $target ]]'
            kill $others; wait $others; echo >&4; wait""")
    trace = guest / "trace.ktr"
    assert not info(trace)["lost"]
    names = {"ping side:0", "pong side:1"}
    threads = {row["pid"] for row in main_table(guest, "runqueue") if row["comm"] in names}
    assert len(threads) == 2
    for name, expected in zip(("runqueue", "wakeup"), waits_for_a_cpu(trace, threads)):
        rows = main_table(guest, name)
        assert {row["comm"] for row in rows} == {"sh", "known", *names}
        assert {pid: count for pid, count in counts(rows, "pid").items()
                if pid in threads} == expected

    def recorded(span, by):
        return tables(trace, "--hist", span, "--by", by)

    ours, theirs = (counts(rows, "comm") for rows in
                    (main_table(guest, "offcpu"), recorded("offcpu", "comm")["spans"]))
    assert [ours[name] for name in names] == [theirs[name] for name in names]
    assert (counts(main_table(guest, "syscall"), "name", "tgid", "comm")
            == counts(recorded("syscall", "tgid")["spans"], "name", "tgid", "comm"))
    pairs = counts(main_table(guest, "pair"), "comm", "ret")
    assert [pairs[name, "1"] for name in names] == [100, 100]
    ours, theirs = result(guest, "value")["tables"], recorded("sys_exit.ret", "id")
    assert counts(ours["buckets"], "id", "from", "to") == counts(theirs["buckets"], "id", "from",
                                                                 "to")
    exact = "id", "total", "min", "max"
    assert counts(ours["values"], *exact) == counts(theirs["values"], *exact)


@pytest.mark.kernels("6.12")
def test_more_sectors_than_the_table_has_entries(guest):
    guest.sh("""
        truncate -s 2M /run/hist-disk && disk=$(losetup -f --show /run/hist-disk) || exit
        ktr record --io -a ktr hist io:${disk##*/} --by rwbs --size 128 --format json \\
            dd if=/dev/zero of=$disk bs=4k count=300 oflag=direct conv=fsync >io
        status=$?; losetup -d $disk; rm /run/hist-disk; exit $status""")
    rows = main_table(guest, "io")
    recorded = tables(guest / "trace.ktr", "--hist", f"io:{rows[0]['name']}", "--by", "rwbs")
    assert counts(rows, "rwbs") == counts(recorded["spans"], "rwbs")
    assert counts(rows, "rwbs")["WS"] == 300 and counts(rows, "rwbs")["FF"] >= 1
    assert result(guest, "io")["dropped"] == result(guest, "io")["unpaired"] == 0


@pytest.mark.kernels("6.1")
@pytest.mark.short_suite
def test_each_kernel_sums_up_or_says_why_not(guest):
    has_triggers = guest.sh(f"ls {TRACEFS}/events/sched/sched_switch").out.count("hist")
    with unchanged(guest):
        done = guest.sh(f"{HIST} call:nap_* known sleeps 2 >calls && "
                        f"{HIST} runqueue --by comm,cpu known sleeps 1 >waits",
                        status=0 if has_triggers else 1)
    if not has_triggers:
        assert "built without CONFIG_HIST_TRIGGERS" in done.err and "ktr top --hist" in done.err
        return
    rows = {row["name"]: row for row in main_table(guest, "calls")}
    assert counts(rows.values(), "name") == {"nap_short": 4, "nap_long": 2}
    assert rows["nap_short"]["min_ns"] >= 20e6 and rows["nap_long"]["total_ns"] >= 120e6
    for row in rows.values():
        ranks = [row[f"{rank}_ns"] for rank in ("min", "p50", "p90", "p99", "p999", "max")]
        assert ranks == sorted(ranks)
    worst = result(guest, "calls")["tables"]["worst"][0]
    assert (worst["comm"], worst["duration_ns"]) == ("known",
                                                     max(row["max_ns"] for row in rows.values()))
    waits = main_table(guest, "waits")
    assert {row["comm"] for row in waits} == {"known"} and sum(r["count"] for r in waits) >= 3


@pytest.mark.kernels("6.12")
def test_calls_and_their_arguments(guest):
    guest.sh(f"""set -e
        {HIST} 'call:is_*' known calls 7 >recursive
        {HIST} add.a --uprobe $(command -v known):add -f 'a != 3' known calls 9 >arguments
        {HIST} call:vfs_write --by comm -a known syscalls 1 >kernel
        {HIST} sys_enter_getppid..sys_enter_getppid known syscalls 20 >gaps""")
    assert counts(main_table(guest, "recursive"), "name") == {"is_even": 42, "is_odd": 35}
    assert result(guest, "recursive")["unpaired"] == 0
    assert counts(main_table(guest, "arguments"), "name", "total", "min", "max") == {
        ("add.a", 33, 0, 8): 8}
    assert counts(result(guest, "arguments")["tables"]["buckets"], "from", "to") == {
        (0, 1): 1, (1, 2): 1, (2, 4): 1, (4, 8): 4, (8, 16): 1}
    callers = counts(main_table(guest, "kernel"), "comm")
    assert callers["known"] == 1 and "ktr" not in callers
    assert [row["count"] for row in main_table(guest, "gaps")] == [38]


@pytest.mark.kernels("6.12")
def test_statements(guest):
    (guest / "rename").write_text(f"for i in 1 2 3; do printf '{ODD_NAME}' >/proc/self/comm; done")
    with unchanged(guest):
        guest.sh(f"""set -e
            {HIST} '{WAKEUPS} WHERE end.next_comm == "known"' -a known sleeps 1 >joined
            {HIST} 'select newcomm, CAST(common_pid AS _COUNTER_) from task_rename' \\
                sh rename >counted""")
    [row] = main_table(guest, "joined")
    assert row["name"] == "took" and row["count"] >= 3 and int(row["pid"]) > 1
    assert counts(main_table(guest, "counted"), "newcomm")[ODD_NAME] == 3


@pytest.mark.kernels("6.12")
def test_an_overflow_is_counted_and_told(guest):
    done = guest.sh(f"{HIST} --size 128 add.b --by a --uprobe $(command -v known):add "
                    "known calls 200 >full")
    assert len(main_table(guest, "full")) == 128 and result(guest, "full")["dropped"] == 72
    assert "overflowed, and 72 events are not counted" in done.err
    assert "overflowed" in result(guest, "full")["warnings"][0]


@pytest.mark.kernels("6.12")
def test_live_tables_of_tasks_that_come_later(guest):
    guest.sh(READY + f"""
        mkfifo /run/hist-go && exec 4<>/run/hist-go && rm /run/hist-go
        {HIST} syscall:kill --comm latecomer --interval 100ms >live & summing=$!
        ready 1
        bash -c 'printf latecomer >/proc/self/comm; read; kill -0 $$ $$ $$' <&4 &
        await 'grep -qx $! {TRACEFS}/instances/*/set_event_pid'
        kill -0 $$; echo >&4; wait $!
        await 'grep -q "count.:3" live'
        kill $summing; wait $summing""")
    lines = [json.loads(line) for line in (guest / "live").read_text().splitlines()]
    assert len(lines) >= 2 and counts(lines[-1]["tables"]["spans"], "name") == {"kill": 3}
    assert [line["unpaired"] for line in lines] == [None] * (len(lines) - 1) + [0]


@pytest.mark.kernels("6.12")
def test_nothing_is_left_after_a_kill(guest):
    start = READY + "ktr hist runqueue --size 128 & summing=$!; ready 1\n"
    with unchanged(guest):
        guest.sh(start + """guard=$(pgrep -P $summing -x ktr-guard); kill -KILL $summing; wait
            await "! grep -qs '^State:.[^Z]' /proc/$guard/status" """)
        assert not guest.sh(f"cd {TRACEFS}; ls instances; cat dynamic_events").out
        guest.sh(start + """guard=$(pgrep -P $summing -x ktr-guard); kill -KILL $guard $summing
            wait; await "! grep -qs '^State:.[^Z]' /proc/$guard/status"
            rm /run/ktr/*.journal""")
        assert "s:synthetic/ktr_" in "".join(tracefs_state(guest))
        guest.sh("ktr reset")


@pytest.mark.kernels("6.12")
def test_mistakes(guest):
    mistakes = {
        "": "needs a SPAN", "runqeue": "runqueue", "lock": "ktr top --hist",
        "io -P 1": "--by comm", "wakeup -f 'pid > 1'": "EVENT.FIELD",
        "syscall:nothing": "no system call matches",
        "sched_waking.prio -f 'nothing > 1'": "refuses the filter",
        "wakeup --by nothing": "not a field",
        "offcpu --table nothing touch ran": "spans, buckets, worst",
        "'SELECT nothing FROM sched_waking'": "--fields",
    }
    with unchanged(guest):
        done = guest.sh("".join(f"ktr hist --size 128 {words} 2>&1; echo status $?\n"
                                for words in mistakes))
    for message, expected in zip(done.out.split("status 2\n"), [*mistakes.values(), ""],
                                 strict=True):
        assert expected in message
    assert not (guest / "ran").exists()


@pytest.mark.kernels("6.12")
def test_what_a_users_own_triggers_collect_is_saved(guest):
    triggers = (f"-e {GETPPID} -f '{OWN}' -R 'hist:keys=common_pid.execname if {OWN}' "
                "-e sched_process_exit -R snapshot:1")
    work = "sh -c 'known syscalls 3; known syscalls 5'"
    with unchanged(guest):
        shown = guest.sh(f"ktr record -o recorded.ktr {triggers} {work}").out
        kept = guest.sh(f"ktr start {triggers} {work} && ktr show -s && ktr stop -o started.ktr")
    assert "Hits: 16" in shown and kept.out.count("sys_getppid()") >= 3
    for name in "recorded", "started":
        text = ktr("report", guest / f"{name}.ktr").out
        assert sorted(re.findall(r"known .* hitcount: +(\d+)", text)) == ["3", "3", "5", "5"]
        assert info(guest / f"{name}.ktr")["event_counts"][GETPPID] == 16
        # The first thread to end has made its calls, and the other may have.
        assert 3 <= info(guest / f"{name}.snapshot.ktr")["event_counts"][GETPPID] <= 6


@pytest.mark.kernels("6.12")
def test_a_process_with_a_dead_threads_id_is_not_summed_under_that_threads_process(guest):
    (guest / "reuse").write_text(AWAIT + f"""
        last=/proc/sys/kernel/ns_last_pid
        echo 20000 >$last; known pingpong 1
        # An id leaves the pid filter a grace period after its task, whoever has it by then.
        echo 10000 >$last; await '! grep -qx "2000[1-9]" {TRACEFS}/instances/*/set_event_pid'
        echo 20001 >$last; known syscalls 7; :""")
    done = guest.sh(f"""echo 9000 >/proc/sys/kernel/ns_last_pid
        {HIST} syscall:getppid --by tgid bash reuse >by-process""")
    found = counts(main_table(guest, "by-process"), "tgid")
    # The second process and its first thread have ids that threads of the first process had.
    assert {tgid: count for tgid, count in found.items() if tgid > 20000} == {20002: 7, 20003: 7}
    assert "used again in another process" in done.err
