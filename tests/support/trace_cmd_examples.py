"""
The command lines that trace-cmd's man pages give as examples, without "trace-cmd". Each has None if
ktr takes it as typed, and else the ktr command that its error has to name.
"""
import shlex

SEVERAL_BUFFERS = "-e sched -B block -e block -B time -e timer sleep 1"
ONE_BUFFER = "-e sched -e block -e timer -a sleep 1"
TWO_MASKS = "-p function -M c -B events13 -e all -M 5"
CYCLICTEST = "cyclictest -p 80 -n -t1"
KMALLOC = "-p function_graph -l '*kmalloc*' -l '*kmalloc*:stacktrace'"
WAKEUPS = "sched_switch, sched_wakeup.*"
SIZES = ("'SELECT CAST(call_site as SYM-OFFSET), bytes_req, CAST(bytes_alloc AS _COUNTER_) "
         "FROM kmalloc'")
SELECT = "SELECT end.next_comm AS comm, (end.TIMESTAMP_USECS - start.TIMESTAMP_USECS) AS lat FROM"
JOIN = ("sched_waking AS start JOIN sched_switch AS end ON start.pid = end.next_pid "
        'WHERE end.next_prio < 100 && end.next_comm == "cyclictest"')
REAL_TIME = "prio < 100 || next_prio < 100"

# These are for a guest, since they ask the kernel, or are advised to.
ON_THE_KERNEL = {
    "check-events --verbose=warning": "ktr list events --fields",
    "extract --verbose=warning": "ktr extract",
    "list -c": "ktr --version",
    "list -e '^sys.*'": "ktr list events 'sys*'",
    "list -f '^sched.*'": "ktr list functions 'sched*'",
    f"profile --stderr {CYCLICTEST}": f"ktr record -a {CYCLICTEST}",
    f"profile -o profile.out {CYCLICTEST}": f"ktr record -a {CYCLICTEST}",
    "profile --verbose=warning": "ktr record",
    "profile -F sleep 1": "ktr record -F sleep 1",
    f"profile -S {KMALLOC} sleep 1": f"ktr record {KMALLOC} -a sleep 1",
    "record --profile sleep 1": None,
    "record --verbose=warning": "ktr record",
    "record -H hrtimer_expire_entry,hrtimer/hrtimer_expire_exit,hrtimer,sp":
        "ktr record -e hrtimer_expire_entry,hrtimer_expire_exit",
    "record -e all ls": None,
    f"record {SEVERAL_BUFFERS}": f"ktr record {ONE_BUFFER}",
    "record -p function -C x86-tsc": None,
    f"record {TWO_MASKS}": "ktr record -p function -M c -e all -M 5",
    "record -p function -e all sleep 5": None,
    "record -p function -e sched_switch ls": None,
    # Linux has had no do_IRQ since 5.8.
    "record -p function_graph -e irq_handler_entry -l do_IRQ sleep 10": "ktr list functions GLOB",
    "reset -B instance-one -b 4096 -B instance-two -d": "ktr reset --all",
    "reset -a -d": "ktr reset --all",
    "reset -a -t -d": "ktr reset --all",
    "reset -t -a -d": "ktr reset --all",
    "reset -b 1": "ktr reset --all",
    "reset -b 1024": "ktr reset --all",
    "set --verbose=warning": "ktr start",
    "set -e all": "ktr start -e all",
    f"set {SEVERAL_BUFFERS}": f"ktr start {ONE_BUFFER}",
    "set -p function": "ktr start -p function",
    f"set {TWO_MASKS}": "ktr start -p function -M c -e all -M 5",
    "snapshot": "ktr show",
    "snapshot -s": "ktr save",
    "start -p function": None,
    # From version 3.3 on.
    f"sqlhist -t /tmp/tracing/ {SIZES}": f"ktr hist {SIZES}",
    f"sqlhist -n wakeup_lat -e -T -m lat '{SELECT}' '{JOIN}'": f"ktr hist '{SELECT} {JOIN}'",
}

ON_A_FILE = {
    "convert --compression any trace_compress.dat": "ktr export -o trace_compress.dat",
    "dump --flyrecord -i trace.dat": "ktr info -i trace.dat",
    "dump --summary --systems -i trace.dat": "ktr info -i trace.dat",
    "dump --summary -i trace.dat": "ktr info -i trace.dat",
    "report": None,
    "report --event read": "ktr info",
    "report --event sys:read": "ktr info",
    "report --profile": None,
    "report --profile --comm sleep": None,
    "report --verbose=warning": "ktr report",
    "report -F 'kmalloc: bytes_req > 1000'": None,
    # Newer kernels have no field `success`.
    "report -F 'sched: prev_state == 0 || (success == 1)'": "ktr report -R",
    "report -i host.dat --ts-offset -1000 -i guest.dat": "ktr report --align-ts",
    "report -v -F 'function'": None,
    f"report -w -F '{WAKEUPS}'": "ktr report --hist wakeup",
    f"report -w -F '{WAKEUPS}: {REAL_TIME}'": f"ktr report --hist wakeup -F '{REAL_TIME}'",
    "restore -c -o box-partial.dat": "ktr report",
    "restore -i box-partial.dat trace.dat.cpu0 trace.dat.cpu1": "ktr report",
    "split -C 1": "ktr export --cpu 1 -o out.dat",
    "split -c -p 10": "ktr export --to +1s -o out.dat",
    "split -r -e 10000": "ktr export --to +1s -o out.dat",
}

# What these are told is not run.
ONLY_ADVISED = {
    "attach -c 8 -s 27950965013436847 trace.dat trace-guest.dat 1541591 63170": "'ktr report'",
    "listen --verbose=warning": "ssh HOST ktr record -o -",
    "report --ts2ns 3400000000": "ktr record -C mono",
}


def names(error, advice):
    """Whether it is a line of its own, or is quoted."""
    return advice in map(str.strip, error.splitlines()) or f"'{advice}'" in error


def arguments(line):
    return shlex.split(line.removeprefix("ktr "))
