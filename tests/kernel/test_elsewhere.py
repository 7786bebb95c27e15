"""Events that fire in an interrupt or another task, on behalf of the task that is recorded."""
import pytest

from support.tools import events, info, ktr

pytestmark = pytest.mark.kernels("6.12")

# The listener's queue is full, so a timer repeats the last connection's SYN.
RETRANSMITS = """
import signal, socket, struct, time
server = socket.create_server(("127.0.0.1", 0), backlog=0)
first = socket.create_connection(server.getsockname())
second = socket.socket()
second.setblocking(False)
second.connect_ex(server.getsockname())
def retransmits():
    return struct.unpack_from("BBB", second.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8))[2]
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.2)
while not retransmits():
    time.sleep(0.3)
second.close()
"""


def test_what_timers_do_for_the_command_is_recorded(guest):
    (guest / "work.py").write_text(RETRANSMITS)
    count = "awk '/^Tcp: [0-9]/ { print $13 }' /proc/net/snmp"
    done = guest.sh(f"""{count}
        ktr record -e tcp:tcp_retransmit_skb,signal_generate,sys_enter_connect \\
            /usr/bin/python3 -SI work.py
        {count}""")
    before, after = map(int, done.out.split())
    trace = guest / "trace.ktr"
    assert info(trace)["event_counts"]["tcp:tcp_retransmit_skb"] == after - before > 0
    assert len(events(trace, "-F", "signal_generate: sig == 14")) == 1
    assert {e.get("buffer") for e in events(trace, "-e", "sys_enter_connect")} == {None}
    assert "recorded for the whole machine" in done.err


def test_one_that_a_trigger_keeps_under_the_filter_is_noted(guest):
    done = guest.sh("ktr record -e softirq_entry,softirq_exit -R 'traceoff if vec == 99' "
                    "known burn 1")
    assert "Add -a" in done.err
    report = ktr("report", guest / "trace.ktr", "--hist=irq")
    assert "Record with -a" in " ".join(report.out.split())


@pytest.mark.kernels("5.10")
def test_a_trigger_that_would_fire_for_every_task_is_refused(guest):
    done = guest.sh("""
        ktr record -e sys_enter_getppid -R stacktrace true; echo $?
        known noise 20 &
        ktr record -e raw_syscalls:sys_enter -R 'stacktrace if id == 110' known syscalls 4
        kill $!""")
    assert done.out.startswith("1\n") and "fire it for every task" in done.err
    assert info(guest / "trace.ktr")["event_counts"]["ftrace:kernel_stack"] == 8
