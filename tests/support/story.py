"""Traces written by hand, event by event, so that every answer is known. Times are nanoseconds."""
import json
import os
from dataclasses import dataclass, field
from functools import cache

from support.datfile import UNAME, DatFile, string
from support.tools import ktr

START = 10**9  # time 0 of a story, as the trace's clock has it
TEXT = 0xc1000000  # where the kernel's functions are
IRQS_OFF, HARDIRQ, SOFTIRQ = 0x01, 0x08, 0x10
RUNNABLE, SLEEPING, DISK, DEAD, IDLE, PREEMPTED = 0, 1, 2, 0x10, 0x80, 0x100

COMMON = "u16 common_type, u8 common_flags, u8 common_preempt_count, s32 common_pid"
WAKEUP = "comm comm, s32 pid, s32 prio, s32 target_cpu"
BLOCK = "u32 dev, u64 sector, u32 nr_sector, s32 error, comm rwbs"
SOCKET = "u64 skaddr, u16 sport, u16 dport, u128 saddr_v6, u128 daddr_v6"
EVENTS = {
    "sched:sched_switch": "comm prev_comm, s32 prev_pid, s32 prev_prio, long prev_state, "
                          "comm next_comm, s32 next_pid, s32 next_prio",
    "sched:sched_waking": WAKEUP, "sched:sched_wakeup": WAKEUP, "sched:sched_wakeup_new": WAKEUP,
    "sched:sched_migrate_task": "comm comm, s32 pid, s32 orig_cpu, s32 dest_cpu",
    "sched:sched_process_exec": "string filename, s32 pid, s32 old_pid",
    "task:task_newtask": "s32 pid, comm comm, ulong clone_flags",
    "task:task_rename": "s32 pid, comm oldcomm, comm newcomm",
    "ftrace:funcgraph_entry": "ulong func, s32 depth",
    "ftrace:funcgraph_exit": "ulong func, s32 depth, u32 overrun, u64 calltime, u64 rettime",
    "ftrace:function": "ulong ip, ulong parent_ip",
    "ftrace:func_repeats": "ulong ip, ulong parent_ip, u16 count",
    "ftrace:print": "ulong ip, string buf",
    "raw_syscalls:sys_enter": "long id, args args", "raw_syscalls:sys_exit": "long id, long ret",
    "syscalls:sys_enter_read": "s32 __syscall_nr",
    "syscalls:sys_exit_read": "s32 __syscall_nr, long ret",
    "syscalls:sys_enter_futex": "s32 __syscall_nr, ulong uaddr, ulong op, ulong val",
    "syscalls:sys_exit_futex": "s32 __syscall_nr, long ret",
    "lock:contention_begin": "ulong lock_addr, u32 flags",
    "lock:contention_end": "ulong lock_addr, s32 ret",
    **{f"block:block_{name}": BLOCK for name in
       ("rq_insert", "rq_issue", "rq_requeue", "rq_complete", "bio_queue", "bio_complete")},
    "irq:irq_handler_entry": "s32 irq, string name", "irq:irq_handler_exit": "s32 irq, s32 ret",
    "irq:softirq_entry": "u32 vec", "irq:softirq_exit": "u32 vec",
    "irq_vectors:local_timer_entry": "s32 vector", "irq_vectors:local_timer_exit": "s32 vector",
    "syscalls:sys_enter_futex_time32": "s32 __syscall_nr, ulong uaddr, ulong op, ulong val",
    "syscalls:sys_exit_futex_time32": "s32 __syscall_nr, long ret",
    **{f"net:{name}": "ulong skbaddr, u32 len, string name"
       for name in ("net_dev_queue", "netif_rx", "netif_receive_skb")},
    "ktr_1:ipv4_packet": "u192 header", "ktr_1:steal_time": "u64 sum",
    "sched:sched_pi_setprio": "comm comm, s32 pid, s32 oldprio, s32 newprio",
    "power:cpu_idle": "u32 state, u32 cpu_id",
    "vmscan:mm_vmscan_direct_reclaim_begin": "s32 order",
    "vmscan:mm_vmscan_direct_reclaim_end": "ulong nr_reclaimed",
    "test:ask": "s32 id, string what", "test:answer": "u64 id, u64 ticket, string what",
    "ktr:stack": "s32 tgid, frames kernel, frames user, frames objects, u16 cut, u16 cause",
    "ktr:sample": "frames kernel, u64 period, u64 cpu_ns",
    "sched:sched_stat_runtime": "comm comm, s32 pid, u64 runtime",
    **{f"block:block_{name}_remap": f"{BLOCK}, u32 old_dev, u64 old_sector"
       for name in ("bio", "rq")},
    "ktr:blocked": "s32 tid, s32 owner, u64 address, u64 since, string kind",
    "probes:memory_alloc": "ulong __probe_ip, u64 size, u64 count, u64 old, u64 how, u64 sp",
    "probes:memory_return": "u64 result, u64 sp", "probes:memory_free": "u64 address",
    "syscalls:sys_enter_mmap": "s32 __syscall_nr, ulong len, ulong prot, ulong flags",
    "syscalls:sys_exit_mmap": "s32 __syscall_nr, long ret",
    "syscalls:sys_enter_munmap": "s32 __syscall_nr, ulong addr, ulong len",
    "sched:sched_process_exit": "comm comm, s32 pid",
    "kmem:rss_stat": "u32 mm_id, u32 curr, s32 member, long size",
    **{f"syscalls:sys_enter_{name}": f"s32 __syscall_nr, {arguments}" for name, arguments in {
        "openat": "long dfd, ulong filename, ulong flags", "write": "ulong fd", "close": "ulong fd",
        "dup3": "ulong oldfd, ulong newfd, ulong flags", "fcntl": "ulong fd, ulong cmd"}.items()},
    **{f"syscalls:sys_exit_{name}": "s32 __syscall_nr, long ret"
       for name in ("openat", "write", "close", "dup3", "fcntl")},
    "ktr_1:open_path": "string path", "ktr_1:accept_socket": "u64 sk",
    "ktr:descriptor": "s32 fd, s32 close_on_exec, u64 since, string path",
    "ktr:process": "u64 since, s32 bits", "ktr:blocked_call": "u64 since, s32 fd",
    "sock:inet_sock_set_state": f"{SOCKET}, u16 protocol, s32 oldstate, s32 newstate",
    "sock:sock_send_length": "u64 sk, u16 protocol, s32 ret", "tcp:tcp_retransmit_skb": SOCKET,
    "tcp:tcp_send_reset": SOCKET,
    "timer:hrtimer_start": "ulong hrtimer, string function, long expires, long softexpires",
    "timer:hrtimer_expire_entry": "ulong hrtimer, long now, string function",
    "timer:hrtimer_expire_exit": "ulong hrtimer",
    "exceptions:page_fault_user": "ulong address, ulong ip, ulong error_code",
}
FULL_NAMES = {name.split(":")[1]: name for name in EVENTS}
STATES = {1 << bit: letter for bit, letter in enumerate("SDTtXZPI")}


@cache
def layout_of(fields, long):
    """The (type, name, offset, size) of each field."""
    sizes = dict(comm=16, string=4, frames=4, long=long, ulong=long, args=6 * long)
    layout, offset = [], 0
    for kind, member in map(str.split, f"{COMMON}, {fields}".split(", ")):
        size = sizes.get(kind) or int(kind[1:]) // 8
        layout.append((kind, member, offset, size))
        offset += size
    return layout


@dataclass
class Event:
    ts: int
    cpu: int
    pid: int
    name: str
    values: dict
    lost: int = 0  # events before it, on its CPU


@dataclass
class Story(DatFile):
    """Events may be told in any order. Tasks are called taskPID, unless `names` says otherwise."""
    pings: list = field(default_factory=list)
    path: os.PathLike = None
    arch: str = "x86_64"
    states: dict = field(default_factory=STATES.copy)
    names: dict = field(default_factory=dict)
    priorities: dict = field(default_factory=dict)
    functions: list = field(default_factory=list)  # each is "name", or "name [module]"
    losses: list = field(default_factory=list)

    def add(self, ts, pid, event, cpu=0, /, **values):
        self.pings.append(Event(START + ts, cpu, pid, FULL_NAMES[event], values))

    def lose_before(self, ts, cpu=0):
        """Events were lost on that CPU, between its last one before `ts` and the next."""
        self.losses.append((START + ts, cpu))

    def comm(self, pid):
        return self.names.get(pid, f"task{pid}" if pid else "swapper")

    def switch(self, ts, prev, state, next, cpu=0):
        self.add(ts, prev, "sched_switch", cpu, prev_comm=self.comm(prev), prev_pid=prev,
                 prev_prio=self.priorities.get(prev, 120), prev_state=state,
                 next_comm=self.comm(next), next_pid=next, next_prio=self.priorities.get(next, 120))

    def wake(self, ts, waker, woken, cpu=0, event="sched_waking", **values):
        self.add(ts, waker, event, cpu, comm=self.comm(woken), pid=woken, **values)

    def spawn(self, ts, parent, child, cpu=0, is_thread=False):
        self.add(ts, parent, "task_newtask", cpu, pid=child, comm=self.comm(child),
                 clone_flags=is_thread << 16)
        self.wake(ts, parent, child, cpu, "sched_wakeup_new")

    def mark(self, ts, pid, text, cpu=0):
        self.add(ts, pid, "print", cpu, buf=text + "\n")

    def address(self, function):
        if function not in self.functions:
            self.functions.append(function)
        return TEXT + 64 * self.functions.index(function)

    def call(self, function, start, end, depth=0, pid=1, cpu=0, has_entry=True, has_exit=True):
        """The kernel's own times are on another clock than the trace's."""
        values = dict(func=self.address(function), depth=depth)
        if has_entry:
            self.add(start, pid, "funcgraph_entry", cpu, **values)
        if has_exit:
            self.add(end, pid, "funcgraph_exit", cpu, calltime=7 * START + start,
                     rettime=7 * START + end, **values)

    def stack(self, ts, pid, cause, functions, **values):
        """As perf takes it at an event of the kind `cause`. The innermost function is first."""
        self.add(ts, pid, "stack", cause=list(EVENTS).index(FULL_NAMES[cause]) + 1,
                 kernel=[self.address(function) + 8 for function in functions], **values)

    def format(self, name):
        shapes = dict(comm="char {}[16]", string="__data_loc char[] {}", args="unsigned long {}[6]",
                      ulong="unsigned long {}", frames="__data_loc u64[] {}")
        lines = [f"\tfield:{shapes.get(kind, kind + ' {}').format(member)};\toffset:{offset};"
                 f"\tsize:{size};\tsigned:{int(kind in ('s32', 'long'))};\n"
                 for kind, member, offset, size in layout_of(EVENTS[name], self.long)]
        table = ", ".join(f'{{ {bit}, "{letter}" }}' for bit, letter in self.states.items())
        printed = {"sched:sched_switch": f'"%s", __print_flags(REC->prev_state, "|", {table})',
                   "ftrace:print": '"%s", __get_str(buf)', "test:ask": '"id=%d", REC->id'}
        return (f"name: {name.split(':')[1]}\nID: {list(EVENTS).index(name) + 1}\nformat:\n"
                + "".join(lines[:4]) + "\n" + "".join(lines[4:])
                + "\nprint fmt: " + printed.get(name, '""') + "\n").encode()

    def event(self, event, delta):
        values = dict(event.values, common_type=list(EVENTS).index(event.name) + 1,
                      common_pid=event.pid)
        layout = layout_of(EVENTS[event.name], self.long)
        data, tail = b"", b""
        for kind, member, _, size in layout:
            if kind == "comm":
                data += os.fsencode(values.pop(member, ""))[:15].ljust(16, b"\0")
            elif kind in ("string", "frames"):
                text = (os.fsencode(values.pop(member, "")) + b"\0" if kind == "string" else
                        b"".join(self.int(address, 8) for address in values.pop(member, [])))
                data += self.int(len(text) << 16 | sum(layout[-1][2:]) + len(tail), 4)
                tail += text
            elif kind == "args":
                data += b"".join(self.int(word, self.long)
                                 for word in values.pop(member, [])).ljust(size, b"\0")
            else:
                data += self.int(values.pop(member, 0), size)
        assert not values, f"{event.name} has no such fields"
        data += tail + bytes(-len(data + tail) % 4)
        return (self.header_word(30, delta % 2**27) + self.int(delta >> 27, 4)
                + self.header_word(0, 0) + self.int(len(data) + 4, 4) + data)

    def bodies(self):
        def formats(system):
            texts = [self.format(name) for name in used if name.startswith(system + ":")]
            return self.int(len(texts), 4) + b"".join(self.counted(text, 8) for text in texts)

        used = sorted({event.name for event in self.pings})
        systems = sorted({name.split(":")[0] for name in used} - {"ftrace"})
        symbols = "".join(f"{TEXT + 64 * place:x} t " + name.replace(" [", "\t[") + "\n"
                          for place, name in enumerate([*self.functions, "_etext"]))
        bodies = super().bodies()
        bodies[1:4] = (formats("ftrace"),
                       self.int(len(systems), 4) + b"".join(string(system) + formats(system)
                                                            for system in systems),
                       self.counted(os.fsencode(symbols), 4))
        return bodies

    def saved(self):
        self.pings.sort(key=lambda event: event.ts)
        for ts, cpu in self.losses:
            next(event for event in self.pings if event.cpu == cpu and event.ts >= ts).lost = 1
        self.options = [(UNAME, string(f"Linux host 6.1.0 {self.arch}"))]
        return self.write(self.path)

    def report(self, *words, **options):
        return ktr("report", self.saved(), *words, **options)

    def tables(self, *words, **options):
        """With the notes as one text, under "notes"."""
        whole = json.loads(self.report("--format", "json", *words, **options).out)
        return {**whole["tables"], "notes": "\n".join(whole["notes"])}

    def spans(self, span, *words):
        """Each name's (count, total, unpaired)."""
        return keyed(self.tables("--hist", span, *words)["spans"], "name",
                     "count total_ns unpaired")


def keyed(rows, keys, columns):
    """{keys: columns} of each row. Several names give a tuple, and one the plain value."""
    def pick(row, names):
        values = tuple(row[name] for name in names.split())
        return values if len(values) > 1 else values[0]

    found = {pick(row, keys): pick(row, columns) for row in rows}
    assert len(found) == len(rows), f"two rows have the same {keys}"
    return found
