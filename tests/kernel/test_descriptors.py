"""--files and --net, against workloads whose answers are known and against redis's own figures."""
import json
import re

import pytest

from support.story import keyed
from support.tools import WORKLOADS, events, info, ktr, tables

MS = 10**6
FILES, SOCKETS = (WORKLOADS / "descriptors" / name for name in ("files", "sockets"))
# In the guest's memory, since the shared folder takes no FIFO.
ENTER = "here=$PWD; rm -rf /run/w; mkdir /run/w; cd /run/w"
RECORD = 'ktr record -o "$here/trace.ktr"'
BOTH = f"""--files --net sh -c '{FILES} && {SOCKETS}' 3>inherited >"$here/clients" """

# Each file's opens, bytes read and bytes written.
KNOWN_FILES = {
    "inherited": (0, 0, 11), "plain": (1, 957, 1000), "copy": (1, 0, 607), "missing": (0, 0, 0),
    "duplicated": (1, 0, 15), "replaced": (1, 0, 0), "forked": (1, 0, 14), "of_child": (1, 0, 7),
    "of_thread": (1, 0, 13), "kept": (1, 0, 19), "closed": (1, 0, 0), "kept_by_ioctl": (1, 0, 23),
    "link/../behind_link": (1, 0, 29), "a/up": (1, 0, 31), "at": (1, 0, 37), "n" * 250: (1, 0, 41),
    "passed": (1, 0, 0), "stale": (1, 0, 0), "slow": (1, 53, 53),
}
# By the server's end: the bytes that the client sends and receives.
KNOWN_TRAFFIC = {"127.0.0.1:7001": (1234, 56), "[::1]:7002": (1234, 56), "127.0.0.1:7004": (3, 0),
                 "127.0.0.1:7005": (77, 0), "127.0.0.1:7006": (88, 0)}


def notes_of(trace, view):
    return "\n".join(json.loads(ktr("report", trace, view, "--format", "json").out)["notes"])


def check_files(trace):
    found = tables(trace, "--files")
    rows = {row["name"].removeprefix("/run/w/"): row for row in found["files"]}
    assert {name: (row["opens"], row["bytes_read"], row["bytes_written"])
            for name, row in rows.items() if name[0] not in "/["} == KNOWN_FILES
    assert [rows["plain"][count] for count in ("reads", "writes", "syncs")] == [4, 100, 2]
    assert rows["missing"]["failed_opens"] == 3
    assert rows["slow"]["read_max_ns"] >= 50 * MS
    assert (rows["[pipe]"]["bytes_read"], rows["[pipe]"]["bytes_written"]) == (47, 47)
    # A descriptor that came through a socket.
    assert rows["[unknown]"]["bytes_written"] == 43
    errors = keyed(found["file_errors"], "name operation error", "count")
    assert errors["/run/w/missing", "open", "ENOENT"] == 3
    assert errors["/dev/full", "write", "ENOSPC"] == errors["[unknown]", "write", "EBADF"] == 1


def check_clients(trace, printed):
    rows = {row["name"]: row for row in tables(trace, "--net")["connections"]
            if row["side"] == "client"}
    for name, traffic in KNOWN_TRAFFIC.items():
        assert (rows[name]["bytes_sent"], rows[name]["bytes_received"]) == traffic
        assert rows[name]["connect_ns"] > 0 and rows[name]["comm"] == "sockets"
    local, retransmits = printed.split()
    assert rows["127.0.0.1:7005"]["local"] == local
    assert rows["127.0.0.1:7005"]["retransmits"] == int(retransmits) > 0
    assert rows["127.0.0.1:7003"]["state"] == "failed"
    assert [rows[f"127.0.0.1:{port}"]["resets_received"] for port in (7003, 7004)] == [1, 1]
    assert len(rows) == len(KNOWN_TRAFFIC) + 2


def check_servers(trace):
    found = tables(trace, "--net")
    rows = {row["name"]: row for row in found["connections"] if row["side"] == "server"}
    for name, traffic in KNOWN_TRAFFIC.items():
        assert (rows[name]["bytes_received"], rows[name]["bytes_sent"]) == traffic
    assert rows["127.0.0.1:7001"]["accept_ns"] >= 25 * MS
    assert rows["127.0.0.1:7007"]["accept_ns"] is None
    assert rows["127.0.0.1:7004"]["resets_sent"] == 1
    assert rows["127.0.0.1:7006"]["tgid"] != rows["127.0.0.1:7001"]["tgid"]
    assert len(found["connections"]) == 2 * len(KNOWN_TRAFFIC) + 3


def check_drops(trace):
    """A busy kernel handles packets in a thread of its own, and their drops are then nobody's."""
    notes, dropped = notes_of(trace, "--net"), events(trace, "-e", "kfree_skb")
    left_out = sum(map(int, re.findall(r"Left out: (\d+) drop", notes)))
    drops = keyed(tables(trace, "--net")["drops"], "name", "count")
    assert sum(drops.values()) + left_out == len(dropped) >= 5
    assert all(name.isupper() == ("reason" in dropped[0]["fields"]) for name in drops)


def check_listing(trace):
    text = ktr("report", trace).out
    assert len(re.findall(r"sys_write\(.*\) </run/w/plain>", text)) == 100
    assert len(re.findall(r"sys_openat -> \S+ </run/w/missing>", text)) == 3
    assert re.search(r"sys_sendfile64\(.*\) </run/w/plain to /run/w/copy>", text)
    assert re.search(r"sys_write\(.*\) <\[::1\]:\d+->\[::1\]:7002>", text)
    for call, subject in (("renameat", "/run/w/at to /run/w/a/b/moved"), ("mkdir", "/run/w/a"),
                          (r"\w*stat\w*", "/run/w/a/b/moved"), ("unlink", "/run/w/a/b/moved")):
        assert re.search(f"sys_{call} -> 0x0 <{subject}>", text)
    connects = [event["fields"]["file"] for event in events(trace, "-e", "sys_exit_connect")]
    assert {"127.0.0.1:7003", "unix:/no/such/socket"} < set(connects)


@pytest.mark.kernels("6.12")
@pytest.mark.short_suite
def test_known_files_and_connections(guest):
    guest.sh(f"{ENTER}; {RECORD} {BOTH}")
    trace = guest / "trace.ktr"
    assert info(trace)["lost"] == 0
    check_files(trace)
    check_clients(trace, (guest / "clients").read_text())
    check_servers(trace)
    check_drops(trace)
    check_listing(trace)
    assert guest.sh("cat /sys/kernel/tracing/kprobe_events").out == ""


@pytest.mark.kernels("6.1")
def test_the_whole_machine_without_kprobes(guest):
    guest.sh(f"""kprobes() {{
                     unshare -m sh -c "mount -t debugfs none /mnt && echo $1 >/mnt/kprobes/enabled"
                 }}
                 {ENTER}; kprobes 0; trap 'kprobes 1' EXIT; {RECORD} -a {BOTH}""")
    trace = guest / "trace.ktr"
    written = keyed(tables(trace, "--files")["files"], "name", "bytes_written")
    assert written["/run/w/inherited"] == 11
    assert written["[unknown]"] >= sum(known[2] for known in KNOWN_FILES.values()) - 11
    assert "puts no path into its events" in notes_of(trace, "--files")
    check_clients(trace, (guest / "clients").read_text())
    assert "Without kprobes" in notes_of(trace, "--net")
    drops = keyed(tables(trace, "--net")["drops"], "name", "count")
    assert drops["NO_SOCKET"] >= 5 + 1  # the datagrams, and the refused connect


@pytest.mark.kernels("5.10")
def test_a_kernel_that_leaves_its_stack_uncleared_and_gives_no_reasons(guest):
    guest.sh(f"{ENTER}; {RECORD} -a --net {SOCKETS}")
    trace = guest / "trace.ktr"
    copies = [event["fields"] for event in events(trace, "-e", "socket_address")]
    for name, words in ("127.0.0.1:7001", 1), ("[::1]:7002", 4), ("unix:/no/such/socket", 3):
        rests = [copy["address"][words:] for copy in copies if copy.get("file") == name]
        assert rests and not any(map(any, rests))
    assert keyed(tables(trace, "--net")["drops"], "name", "count")["__udp4_lib_rcv"] >= 5


@pytest.mark.kernels("6.12")
def test_a_running_redis_agrees(guest):
    guest.sh(f"""{ENTER}
        redis-server --bind 127.0.0.1 --port 7100 --appendonly yes --appendfsync always \\
            --save '' --logfile log & server=$!
        trap 'kill $server; wait' EXIT
        until exec 5<>/dev/tcp/127.0.0.1/7100; do sleep 0.1; done 2>/dev/null
        printf 'CONFIG RESETSTAT\\r\\n' >&5; read -r <&5
        {RECORD} --files --net -P $server bash -c 'printf "PING\\r\\n" >&5; read -r <&5
            redis-benchmark -h 127.0.0.1 -p 7100 -n 100 -c 3 -t set,get -q
            printf "INFO stats\\r\\n" >&5; read -r size <&5; size=${{size//[^0-9]}}
            head -c $((size + 2)) <&5 >"$0/stats"
            printf "QUIT\\r\\n" >&5; cat <&5' "$here" || exit
        stat -c %s appendonlydir/*.incr.aof >"$here/size" """)
    stats = (guest / "stats").read_bytes()
    own = {name.decode(): int(value) for name, value in re.findall(rb"(total_\w+):(\d+)", stats)}
    found = tables(guest / "trace.ktr", "--files", "--net")
    (log,) = (row for row in found["files"] if row["name"].endswith(".incr.aof"))
    assert log["name"].startswith("/run/w/appendonlydir/") and log["opens"] == 0
    assert log["bytes_written"] == int((guest / "size").read_text())
    assert log["syncs"] == log["writes"] > 0
    (service,) = found["services"]
    assert (service["name"], service["side"]) == ("127.0.0.1:7100", "server")
    assert service["connections"] == own["total_connections_received"] + 1
    # Its counts take in the reply to the reset, and end before the reply that holds them.
    assert service["bytes_received"] == own["total_net_input_bytes"] + len("QUIT\r\n")
    reply = len(f"${len(stats) - 2}\r\n") + len(stats)
    assert service["bytes_sent"] == own["total_net_output_bytes"] + reply


@pytest.mark.kernels("6.12")
def test_a_slow_read_is_an_incident_with_its_file(guest):
    guest.sh(f"""{ENTER}; ktr record -o "$here/slow.ktr" --sched --when 'file:*/slow > 49ms' \\
                 {FILES} 3>inherited""")
    reads = [row for trace in guest.folder.glob("slow-*.ktr")
             for row in tables(trace, "--files")["files"] if row["name"] == "/run/w/slow"]
    assert any(row["read_max_ns"] >= 50 * MS for row in reads if row["reads"])


@pytest.mark.kernels("6.12")
def test_the_periods_of_top_add_up(guest):
    done = guest.sh(f"""{ENTER}; ktr top -a --files --net --interval 100ms --format json \\
                        sh -c '{FILES} && {SOCKETS}' 3>inherited""")
    periods = [json.loads(line)["tables"] for line in done.out.splitlines()]
    files = [row for period in periods for row in period["files"]]
    assert sum(row["bytes_written"] for row in files if row["name"] == "/run/w/plain") == 1000
    assert not [row for row in files if "trace_pipe_raw" in row["name"]]
    sent = sum(row["bytes_sent"] or 0 for period in periods for row in period["connections"])
    assert sent == sum(map(sum, KNOWN_TRAFFIC.values()))
