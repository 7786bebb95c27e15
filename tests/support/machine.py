"""A small machine that schedules at random, tells a story of it, and remembers the truth."""
import random
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from support.story import DEAD, DISK, HARDIRQ, PREEMPTED, RUNNABLE, SLEEPING, START

MUTEX = 32
SYSCALLS = {0: "read", 1: "write", 7: "poll"}
# How often a running task does each thing, in comparison with the others.
HABITS = dict(preempt=12, sleep=8, wake=10, wake_early=2, wake_in_vain=1, interrupt=4, migrate=4,
              spawn=1, exit=1, rename=1, mark=6, syscall=8, call=14, lock=8)


@dataclass(eq=False)
class Stretch:
    """`state` is run, sleep, woken or preempted; or the kind of a span."""
    state: str
    task: "Task"
    start: int
    cpu: int
    end: int = None
    name: str = None  # of a span; of a sleep, its waker
    legs: list = field(default_factory=list)  # of a wait: each queue, and since when
    parent: "Stretch" = None

    @property
    def ns(self):
        return self.end - self.start

    def within(self, start, end):
        return max(min(self.end, end) - max(self.start, start), 0)


@dataclass(eq=False)
class Task:
    pid: int
    comm: str
    cpu: int = 0
    leader: "Task" = None  # if the trace shows its process
    life: list = field(default_factory=list)
    open: dict = field(default_factory=lambda: defaultdict(list))
    holds: int = None
    starves_until: int = 0
    was_woken_in_vain: bool = False

    def __str__(self):
        return f"{self.comm}-{self.pid}"


def overlapping(stretches, start, end):
    """Of stretches that follow one another."""
    first = bisect_left(stretches, start, key=lambda stretch: stretch.end)
    last = bisect_left(stretches, end, key=lambda stretch: stretch.start)
    return stretches[first:last]


class Machine:
    def __init__(self, story, seed, steps, cpus=3, tasks=12, most_tasks=30, starved=0,
                 shows_migrations=True, **habits):
        self.story, self.random, self.now, self.step = story, random.Random(seed), 0, 0
        self.cpus, self.most_tasks = range(cpus), most_tasks
        self.shows_migrations = shows_migrations
        self.tasks, self.living, self.sleepers, self.free_pids = [], [], [], []
        self.idle = [Task(0, "<idle>", cpu) for cpu in self.cpus]
        self.runs, self.queues = [[] for _ in self.cpus], [[] for _ in self.cpus]
        self.spans, self.releases = defaultdict(list), defaultdict(list)
        self.waiters = {}  # of each lock that is held
        self.boot(tasks, starved, steps)
        names, weights = zip(*{**HABITS, **habits}.items())
        for self.step, habit in enumerate(self.random.choices(names, weights, k=steps)):
            task = self.on(self.random.choice(self.cpus))
            if task.open["lock"]:
                self.lock(task)
            elif task.pid or habit in ("interrupt", "migrate"):
                getattr(self, habit)(task)
            elif self.queues[task.cpu]:
                self.preempt(task)
            else:
                self.interrupt(task)
        self.halt()

    def boot(self, tasks, starved, steps):
        for number in range(tasks):
            task = self.new_task(f"first{number % 5}", number % len(self.cpus))
            if number < len(self.cpus):
                self.runs[task.cpu].append(self.enter(task, "run"))
            else:
                self.enter(task, "sleep")
                self.sleepers.append(task)
        self.story.mark(0, self.on(0).pid, "boot")
        for number, task in enumerate(self.sleepers[:]):
            task.starves_until = steps * (number + 1) // starved if number < starved else 0
            self.wake(self.on(0), task)

    def halt(self):
        """Each CPU gets a last event, and every task that the trace has as woken has run."""
        self.step = float("inf")
        for cpu in self.cpus:
            while self.queues[cpu] or self.on(cpu).pid:
                self.switch(self.on(cpu), SLEEPING)
        for cpu in self.cpus:
            self.story.mark(self.tick(), 0, "halt", cpu)
        for task in self.living + self.idle:
            if task.life:
                task.life[-1].end = self.now

    def tick(self):
        self.now += self.random.randrange(1, 30000 if self.random.random() < 0.02 else 300)
        return self.now

    def on(self, cpu):
        return self.runs[cpu][-1].task

    def tell(self, task, event, **values):
        self.story.add(self.tick(), task.pid, event, task.cpu, **values)

    def new_task(self, comm, cpu):
        pid = self.free_pids.pop(0) if len(self.free_pids) > 5 else 100 + len(self.tasks)
        task = Task(pid, comm, cpu)
        self.story.names[pid] = comm
        # None is real-time, since this scheduler lets any task preempt any other.
        self.story.priorities[pid] = self.random.choice([100, 110, 120, 120])
        self.tasks.append(task)
        self.living.append(task)
        return task

    def enter(self, task, state):
        if task.life and task.life[-1].end is None:
            task.life[-1].end = self.now
        task.life.append(Stretch(state, task, self.now, task.cpu))
        return task.life[-1]

    def enqueue(self, task, state):
        self.enter(task, state).legs.append((task.cpu, self.now))
        self.queues[task.cpu].append(task)

    def switch(self, prev, state):
        cpu, queue = prev.cpu, self.queues[prev.cpu]
        places = (self.random.randrange(len(queue)) for _ in range(8 if queue else 0))
        place = next((at for at in places if queue[at].starves_until <= self.step), None)
        if place is None and not prev.pid:
            return
        following = self.idle[cpu] if place is None else queue.pop(place)
        self.story.switch(self.tick(), prev.pid, state, following.pid, cpu)
        self.runs[cpu][-1].end = self.now
        self.runs[cpu].append(self.enter(following, "run"))
        if prev.pid and state in (RUNNABLE, PREEMPTED):
            self.enqueue(prev, "preempted")
        elif prev.pid and state != DEAD:
            self.enter(prev, "sleep")

    def move(self, task, by):
        target = self.random.choice(self.cpus)
        if target == task.cpu:
            return
        if self.shows_migrations:
            self.tell(by, "sched_migrate_task", comm=task.comm, pid=task.pid, orig_cpu=task.cpu,
                      dest_cpu=target)
        self.queues[task.cpu].remove(task)
        self.queues[target].append(task)
        task.cpu = target
        task.life[-1].legs.append((target, self.now))

    def waking(self, waker, task, **values):
        self.story.wake(self.tick(), waker.pid, task.pid, waker.cpu, target_cpu=task.cpu, **values)

    def begin(self, task, kind, name):
        around = task.open[kind]
        around.append(Stretch(kind, task, self.now, task.cpu, name=name,
                              parent=around[-1] if around else None))
        self.spans[kind].append(around[-1])

    def finish(self, task, kind):
        span = task.open[kind].pop()
        span.end = self.now
        return span

    # The habits follow.

    def preempt(self, task):
        self.switch(task, self.random.choice([RUNNABLE, PREEMPTED]) if task.pid else RUNNABLE)

    def sleep(self, task):
        self.switch(task, self.random.choice([SLEEPING, DISK]))
        self.sleepers.append(task)

    def wake(self, waker, task=None, irq=None):
        if not task and not self.sleepers:
            return
        task = task or self.random.choice(self.sleepers)
        if task in self.sleepers:
            self.sleepers.remove(task)
        self.waking(waker, task, common_flags=HARDIRQ if irq else 0)
        task.life[-1].name = irq or waker
        self.enqueue(task, "woken")
        if self.random.random() < 0.3:
            self.move(task, waker)

    def wake_in_vain(self, task):
        """It was about to sleep, and goes on running."""
        waker = self.on(self.random.choice(self.cpus))
        # Twice before its first switch would look like a wait whose end is missing.
        if waker.pid and waker is not task and not (task.was_woken_in_vain and len(task.life) == 1):
            task.was_woken_in_vain = True
            self.waking(waker, task)
            return waker

    def wake_early(self, task):
        """The wakeup comes just before the switch out that it undoes."""
        if waker := self.wake_in_vain(task):
            self.switch(task, SLEEPING)
            task.life[-1].name = waker
            self.enqueue(task, "woken")
            self.move(task, waker)

    def interrupt(self, task):
        self.tell(task, "irq_handler_entry", irq=9, name="eth0", common_flags=HARDIRQ)
        self.begin(task, "irq", "eth0")
        self.wake(task, irq="[eth0]")
        self.tell(task, "irq_handler_exit", irq=9, ret=1, common_flags=HARDIRQ)
        self.finish(task, "irq")

    def migrate(self, task):
        if queue := self.random.choice(self.queues):
            self.move(self.random.choice(queue), task)

    def spawn(self, parent):
        if len(self.living) >= self.most_tasks:
            return
        child = self.new_task(parent.comm, self.random.choice(self.cpus))
        is_thread = parent.leader is not None and self.random.random() < 0.4
        child.leader = parent.leader if is_thread else child
        self.tell(parent, "task_newtask", pid=child.pid, comm=child.comm,
                  clone_flags=is_thread << 16)
        self.story.wake(self.tick(), parent.pid, child.pid, parent.cpu, "sched_wakeup_new",
                        target_cpu=child.cpu)
        self.enqueue(child, "woken")

    def exit(self, task):
        if len(self.living) <= 2 * len(self.cpus) or task.holds is not None:
            return
        self.switch(task, DEAD)
        self.living.remove(task)
        if task.leader is not task:
            self.free_pids.append(task.pid)
        # A process keeps its id until its last thread has gone.
        if task.leader and not any(other.leader is task.leader for other in self.living):
            self.free_pids.append(task.leader.pid)

    def rename(self, task):
        comm = f"name{self.random.randrange(7)}"
        self.tell(task, "task_rename", pid=task.pid, oldcomm=task.comm, newcomm=comm)
        task.comm = self.story.names[task.pid] = comm

    def goes_deeper(self, task, kind, deepest):
        depth = len(task.open[kind])
        return not depth or (depth < deepest and self.random.random() < 0.45)

    def mark(self, task):
        if self.goes_deeper(task, "mark", 3):
            name = self.random.choice(["frame", "draw"])
            self.story.mark(self.tick(), task.pid, f"B|{task.pid}|{name}", task.cpu)
            self.begin(task, "mark", name)
        else:
            self.story.mark(self.tick(), task.pid, "E", task.cpu)
            self.finish(task, "mark")

    def syscall(self, task):
        if self.goes_deeper(task, "syscall", 1):
            number = self.random.choice(list(SYSCALLS))
            self.tell(task, "sys_enter", id=number)
            self.begin(task, "syscall", SYSCALLS[number])
        else:
            name = task.open["syscall"][-1].name
            self.tell(task, "sys_exit", id=next(n for n in SYSCALLS if SYSCALLS[n] == name), ret=1)
            self.finish(task, "syscall")

    def call(self, task):
        self.tick()
        if self.goes_deeper(task, "call", 6):
            name = f"function{self.random.randrange(5)}"
            self.story.call(name, self.now, None, len(task.open["call"]), task.pid, task.cpu,
                            has_exit=False)
            self.begin(task, "call", name)
        else:
            span = self.finish(task, "call")
            self.story.call(span.name, span.start, span.end, len(task.open["call"]), task.pid,
                            task.cpu, has_entry=False)

    def lock(self, task):
        """Takes a mutex, sees that it has been handed one, or lets go of it."""
        if task.open["lock"]:
            self.tell(task, "contention_end", lock_addr=task.holds)
            self.finish(task, "lock")
        elif task.holds is not None:
            self.unlock(task)
        else:
            task.holds = self.random.choice([0x1000, 0x2000])
            if task.holds not in self.waiters:
                self.waiters[task.holds] = []
                return
            self.tell(task, "contention_begin", lock_addr=task.holds, flags=MUTEX)
            self.begin(task, "lock", hex(task.holds))
            self.waiters[task.holds].append(task)
            self.switch(task, DISK)

    def unlock(self, task):
        lock, task.holds = task.holds, None
        if not self.waiters[lock]:
            del self.waiters[lock]
            return
        heir = self.waiters[lock].pop(self.random.randrange(len(self.waiters[lock])))
        self.wake(task, heir)
        self.releases[hex(lock)].append((heir.life[-1].start, task))

    # What is done to the story afterwards.

    def lose_events(self, cpus, times):
        """Returns each hole as (cpu, its last event before, its first after)."""
        holes, gone = [], set()
        for cpu in cpus:
            events = [event for event in self.story.pings if event.cpu == cpu]
            for first in self.random.sample(range(1, len(events) - 100, 100), times):
                last = first + self.random.choice([1, 2, 5, 20, 90])
                gone |= {event.ts for event in events[first:last]}
                events[last].lost = last - first
                holes.append((cpu, events[first - 1].ts - START, events[last].ts - START))
        self.story.pings = [event for event in self.story.pings if event.ts not in gone]
        return holes

    # The truth, as docs/analyses.md defines it.

    def waits(self, *states):
        return [stretch for task in self.tasks for stretch in task.life
                if stretch.state in (states or ("woken", "preempted"))]

    def whole_spans(self, kind):
        if kind == "offcpu":
            runs = [[run for run in task.life if run.state == "run"] for task in self.tasks]
            return [Stretch(kind, run.task, run.end, run.cpu, following.start)
                    for own in runs for run, following in zip(own, own[1:])]
        if kind in ("wakeup", "runqueue"):
            return self.waits("woken") if kind == "wakeup" else self.waits()
        return [span for span in self.spans[kind] if span.end is not None]

    def rivals(self, wait):
        """Each task's time on the CPUs that the wait was for."""
        legs = wait.legs
        if not self.shows_migrations:
            legs = [(legs[0 if wait.state == "preempted" else -1][0], wait.start)]
        shares = Counter()
        for (cpu, start), (_, end) in zip(legs, [*legs[1:], (None, wait.end)]):
            for run in overlapping(self.runs[cpu], start, end):
                shares[run.task] += run.within(start, end)
        return +shares

    def time_in(self, task, states, start, end):
        return sum(stretch.within(start, end) for stretch in overlapping(task.life, start, end)
                   if stretch.state in states)

    def holds_in(self, wait):
        """Each (holder, start, end) that a wait for a lock spans."""
        since = wait.start
        for ts, holder in self.releases[wait.name]:
            if since < ts < wait.end:
                yield holder, since, ts
                since = ts
