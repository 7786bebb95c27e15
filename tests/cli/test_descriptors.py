"""--files and --net on stories, and the other commands on a recording of the known workloads."""
import json

import pytest

from support.story import START, keyed
from support.tools import FIXTURES, ktr, tables

RECORDED = FIXTURES / "ktr/descriptors.ktr"
ESTABLISHED, SYN_SENT, SYN_RECV, CLOSE, LISTEN = 1, 2, 3, 7, 10
LOOPBACK = int.from_bytes(bytes(10) + b"\xff\xff\x7f\0\0\1", "little")
PID = 10


def call(story, ts, name, result=0, pid=PID, length=5, **arguments):
    story.add(ts, pid, f"sys_enter_{name}", **arguments)
    story.add(ts + length, pid, f"sys_exit_{name}", ret=result)


def open_as(story, ts, path, fd, pid=PID):
    call(story, ts, "openat", fd, pid, dfd=-100)
    story.add(ts + 1, pid, "open_path", path=path)


def list_open(story, ts, paths, since=None):
    since = START + (since or ts)
    for fd, path in paths.items():
        story.add(ts, PID, "descriptor", fd=fd, since=since, path=path)
    story.add(ts + 1, PID, "process", since=since, bits=64)


def written(story, *words):
    rows = story.tables("--files", *words)["files"]
    return {row["name"]: row["bytes_written"] for row in rows if row["writes"]}


def ends(socket, local, remote):
    return dict(skaddr=socket, sport=local, dport=remote, saddr_v6=LOOPBACK, daddr_v6=LOOPBACK)


def change(story, ts, socket, old, new, pid=PID):
    story.add(ts, pid, "inet_sock_set_state", protocol=6, oldstate=old, newstate=new, **socket)


def connect(story, ts, socket, size):
    change(story, ts, {**socket, "sport": 0}, CLOSE, SYN_SENT)
    change(story, ts + 7, socket, SYN_SENT, ESTABLISHED, pid=0)
    story.add(ts + 8, PID, "sock_send_length", sk=socket["skaddr"], protocol=6, ret=size)


@pytest.fixture
def story(story):
    """Another process has one of each event that the views need."""
    story.spawn(0, 1, PID)
    story.spawn(1, 1, 2)
    story.add(2, 2, "sched_process_exec", pid=2, old_pid=2)
    for number, name in enumerate(("openat", "close", "dup3", "fcntl", "read", "write")):
        story.add(10 + 2 * number, 2, f"sys_enter_{name}")
        if name != "write":
            story.add(11 + 2 * number, 2, f"sys_exit_{name}", ret=-9)
    story.add(30, 3, "sys_exit_read", ret=-9)
    call(story, 31, "close", pid=3)
    story.add(38, 2, "open_path")
    story.add(39, 3, "sched_process_exit", pid=3)
    story.add(40, 3, "tcp_retransmit_skb")
    return story


def test_calls_before_the_list_of_open_files_count_for_what_it_finds(story):
    call(story, 100, "write", 1, fd=3)
    call(story, 110, "write", 2, fd=4)
    list_open(story, 200, {3: "/log"})
    call(story, 300, "write", 4, fd=3)
    assert written(story) == {"/log": 5, "[unknown]": 2}


def test_a_list_that_a_call_has_overtaken_is_ignored(story):
    call(story, 110, "close", fd=3)
    open_as(story, 120, "/new", 3)
    list_open(story, 200, {3: "/old"}, since=100)
    call(story, 300, "write", 1, fd=3)
    assert written(story) == {"/new": 1}


def test_relative_paths_start_from_the_listed_directory(story):
    open_as(story, 100, "early", 3)
    list_open(story, 200, {-100: "/srv", 3: "/srv/early"})
    open_as(story, 300, "./logs//late", 4)
    call(story, 400, "write", 1, fd=3)
    call(story, 410, "write", 2, fd=4)
    assert written(story) == {"/srv/early": 1, "/srv/logs/late": 2}


def test_after_a_loss_a_descriptor_is_unknown_until_it_is_listed(story):
    list_open(story, 100, {3: "/a", 4: "/b"})
    call(story, 200, "write", 1, fd=3)
    story.lose_before(300)
    call(story, 300, "fcntl", fd=9, cmd=1)
    call(story, 310, "write", 2, fd=3)
    call(story, 320, "write", 4, fd=4)
    list_open(story, 400, {3: "/c"})
    assert written(story) == {"/a": 1, "/c": 2, "[unknown]": 4}
    assert "events were lost" in story.tables("--files")["notes"]


def test_a_call_keeps_its_file_while_another_thread_replaces_it(story):
    story.add(90, PID, "task_newtask", pid=11, clone_flags=0x10600)
    open_as(story, 100, "/first", 3)
    call(story, 200, "write", 1, length=100, fd=3)
    call(story, 210, "close", pid=11, fd=3)
    open_as(story, 220, "/second", 3, pid=11)
    call(story, 400, "write", 2, fd=3)
    assert written(story) == {"/first": 1, "/second": 2}
    assert story.spans("file:/first")["/first"] == (2, 105, 0)


def test_a_call_that_began_before_the_recording_has_bytes_and_no_time(story):
    story.add(100, PID, "blocked_call", since=START + 100, fd=3)
    list_open(story, 110, {3: "/fifo"})
    story.add(200, PID, "sys_exit_write", ret=6)
    found = keyed(story.tables("--files")["files"], "name", "bytes_written write_max_ns unpaired")
    assert found["/fifo"] == (6, None, 1)


def test_a_path_stays_text(story, tmp_path):
    path = '/\x1b[2J</script>"\n'
    open_as(story, 100, path, 3)
    list_open(story, 150, {0: "/dev/null"})
    call(story, 200, "write", 1, fd=3)
    assert written(story) == {path: 1}
    assert "\x1b" not in story.report().out + story.report("--files").out
    ktr("export", story.saved(), "-o", tmp_path / "r.html")
    assert "[2J</script>" not in (tmp_path / "r.html").read_text()


def test_a_socket_that_is_used_again_is_another_connection(story):
    call(story, 50, "write", fd=1)
    first, second = ends(0x1000, 40001, 80), ends(0x1000, 40002, 80)
    connect(story, 100, first, 1)
    story.add(150, 0, "tcp_retransmit_skb", **first)
    change(story, 160, first, ESTABLISHED, CLOSE, pid=0)
    connect(story, 200, second, 2)
    assert keyed(story.tables("--net")["connections"], "local",
                 "tgid bytes_sent connect_ns retransmits state") == {
        "127.0.0.1:40001": (PID, 1, 7, 1, "closed"), "127.0.0.1:40002": (PID, 2, 7, 0, "open")}


def test_a_listener_is_not_the_connection_that_had_its_socket(story):
    call(story, 50, "write", fd=1)
    former, listener = ends(0x1000, 40001, 80), ends(0x1000, 81, 0)
    connect(story, 100, former, 1)
    change(story, 160, former, ESTABLISHED, CLOSE, pid=0)
    change(story, 200, listener, CLOSE, LISTEN)
    story.add(300, 0, "tcp_send_reset", **listener)
    assert keyed(story.tables("--net")["connections"], "local", "resets") == {"127.0.0.1:40001": 0}


def test_a_connection_waits_from_its_handshake_to_its_accept(story):
    call(story, 50, "write", fd=1)
    change(story, 100, ends(0x1000, 80, 0), CLOSE, LISTEN)
    change(story, 200, ends(0x2000, 80, 0), LISTEN, SYN_RECV, pid=0)
    change(story, 210, ends(0x2000, 80, 40001), SYN_RECV, ESTABLISHED, pid=0)
    story.add(500, PID, "accept_socket", sk=0x2000)
    assert story.spans("accept") == {"127.0.0.1:80": (1, 290, 0)}
    assert keyed(story.tables("--net")["connections"], "remote", "side accept_ns") == {
        "127.0.0.1:40001": ("server", 290)}


@pytest.mark.parametrize("count", [100, pytest.param(10_000, id="at_scale")])
def test_many_processes_files_and_connections(story, count):
    open_as(story, 50, "/shared", 3)
    for number in range(count):
        ts, child = 100 * (number + 1), 100 + number
        story.add(ts, PID, "task_newtask", pid=child)
        open_as(story, ts + 10, f"/own/{number}", 4, child)
        call(story, ts + 20, "write", 1, child, fd=3)
        connect(story, ts + 30, ends(0x1000, 20000 + number, 80), 3)
    found = story.tables("--files", "--net")
    assert keyed(found["files"], "name", "bytes_written")["/shared"] == count
    assert sum(row["name"].startswith("/own/") for row in found["files"]) == count
    assert keyed(found["services"], "name", "connections bytes_sent") == {
        "127.0.0.1:80": (count, 3 * count)}


def test_rows_by_process():
    rows = tables(RECORDED, "--files", "--by", "tgid")["files"]
    assert sorted(row["bytes_written"] for row in rows if row["name"].endswith("/forked")) == [5, 9]


def test_a_copy_as_trace_dat_gives_the_same(tmp_path):
    ktr("export", RECORDED, "-o", tmp_path / "trace.dat")
    assert (tables(tmp_path / "trace.dat", "--files", "--net")
            == tables(RECORDED, "--files", "--net"))


def test_timelines_have_the_spans():
    out = ktr("export", RECORDED, "--format", "json", "-o", "-").out
    names = [event["name"] for event in json.loads(out)["traceEvents"] if event["ph"] in "Xb"]
    assert names.count("/tmp/demo/work/plain") == 1 + 4 + 100 + 2
    assert names.count("127.0.0.1:7001") == 2


def test_diff_and_why_take_them():
    assert "None of" in ktr("diff", RECORDED, RECORDED, "--files", "--net").out
    assert "the call on /tmp/demo/work/slow" in ktr("why", "file:*/slow", RECORDED).out
    assert "ioctl events" not in ktr("report", RECORDED, "--summary").out
