"""Runs threads, written as generators, on a simulated machine, and tells the story of it."""
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from support.story import DEAD, HARDIRQ, PREEMPTED, SLEEPING

MS = 10**6
TICK = MS // 10
SAMPLE_TICKS, SLICE_TICKS = 7, 30
FIRST_PID = 100


@dataclass(eq=False)
class Thread:
    pid: int
    body: object
    parent: "Thread" = None
    cpu: int = None
    function: str = None
    left: int = 0  # ticks of work
    used: int = 0  # of its slice
    is_over: bool = False
    children: list = field(default_factory=list)


class Computer:
    """
    A thread does `yield from` the methods below. `faster` has factors by function, so a second
    computer knows what a speed-up really gains. Events within a tick are a nanosecond apart.
    """

    def __init__(self, story, main, cpus=2, faster=None, wake_flags=0):
        self.story, self.faster, self.wake_flags = story, faster or {}, wake_flags
        self.tick = self.now = 0
        self.cpus, self.threads, self.queue = [None] * cpus, [], deque()
        self.sleepers, self.tokens, self.alarms = defaultdict(deque), Counter(), defaultdict(list)
        self.current = None
        first = self.new_thread(main(self), "main")
        while not first.is_over:
            self.run_tick()
        self.elapsed_ns = self.ended_at - self.began_at

    def moment(self):
        self.now = max(self.now + 1, self.tick * TICK)
        return self.now

    def new_thread(self, body, name):
        thread = Thread(FIRST_PID + len(self.threads), body, self.current)
        self.story.names[thread.pid] = name
        self.threads.append(thread)
        self.queue.append(thread)
        return thread

    def switch(self, cpu, state):
        old, new = self.cpus[cpu], self.queue.popleft() if self.queue else None
        self.story.switch(self.moment(), old.pid if old else 0, state, new.pid if new else 0, cpu)
        self.cpus[cpu] = new
        if new:
            new.cpu, new.used = cpu, 0
        if not old and new is self.threads[0] and not self.tick:
            self.began_at = self.now
        if state == DEAD:
            self.ended_at = self.now

    def resume(self, thread):
        self.current = thread
        if next(thread.body, None) == "sleep":
            self.switch(thread.cpu, SLEEPING)
        elif not thread.left:
            thread.is_over = True
            self.wake(thread)
            self.wake(("child", thread.parent))
            self.switch(thread.cpu, DEAD)

    def settle(self):
        """Until each CPU works, or has nothing to do."""
        for cpu, thread in enumerate(self.cpus):
            if thread and not thread.left:
                self.resume(thread)
            elif self.queue and (not thread or thread.used >= SLICE_TICKS):
                self.queue += [thread] if thread else []
                self.switch(cpu, PREEMPTED if thread else 0)
            else:
                continue
            return True

    def run_tick(self):
        for thread in self.alarms.pop(self.tick, []):
            victim = self.cpus[0]
            self.story.wake(self.moment(), victim.pid if victim else 0, thread.pid,
                            common_flags=HARDIRQ)
            self.queue.append(thread)
        while self.settle():
            pass
        assert any(self.cpus) or self.alarms or self.threads[0].is_over, "a deadlock"
        self.tick += 1
        for thread in filter(None, self.cpus):
            thread.left -= 1
            thread.used += 1
            if self.tick % SAMPLE_TICKS == 0:
                self.story.add(self.tick * TICK - TICK // 2, thread.pid, "sample", thread.cpu,
                               kernel=[self.story.address(thread.function) + 8],
                               period=SAMPLE_TICKS * TICK, cpu_ns=SAMPLE_TICKS * TICK)

    def wake(self, key, flags=0):
        if self.sleepers[key]:
            thread = self.sleepers[key].popleft()
            self.story.wake(self.moment(), self.current.pid, thread.pid, self.current.cpu,
                            common_flags=flags)
            self.queue.append(thread)
            return True

    def block(self, key):
        self.sleepers[key].append(self.current)
        yield "sleep"

    # What threads do.

    def spawn(self, body, name="worker", is_thread=False):
        child = self.new_thread(body, name)
        self.current.children.append(child)
        self.story.spawn(self.moment(), self.current.pid, child.pid, self.current.cpu, is_thread)
        return child

    def work(self, function, ms):
        self.current.function = function
        self.current.left = max(round(ms * MS / TICK / self.faster.get(function, 1)), 1)
        yield "work"

    def nap(self, ms):
        yield from self.nap_until(self.tick * TICK / MS + ms)

    def nap_until(self, ms):
        if round(ms * MS / TICK) > self.tick:
            self.alarms[round(ms * MS / TICK)].append(self.current)
            yield "sleep"

    def join(self, *threads):
        for thread in threads:
            if not thread.is_over:
                yield from self.block(thread)

    def wait_for_a_child(self):
        parent = self.current
        while not any(child.is_over for child in parent.children):
            yield from self.block(("child", parent))
        parent.children.remove(next(child for child in parent.children if child.is_over))

    def post(self, semaphore, count=1):
        for _ in range(count):
            self.tokens[semaphore] += not self.wake(semaphore, self.wake_flags)

    def take(self, semaphore):
        if self.tokens[semaphore]:
            self.tokens[semaphore] -= 1
        else:
            yield from self.block(semaphore)

    def mark(self, text):
        self.story.mark(self.moment(), self.current.pid, text, self.current.cpu)


def fork_and_join(on):
    yield from on.work("setup", 50)
    yield from on.join(on.spawn(on.work("a", 600), "long"), on.spawn(on.work("b", 400), "short"))
    yield from on.work("finish", 50)


def requests(on, clients=1, count=50):
    """Each is a mark `request` in a client, and is worked on by one server."""
    asking = deque()

    def client(number):
        for _ in range(count):
            yield from on.work("think", 2)
            on.mark("B|1|request")
            yield from on.work("encode", 1)
            asking.append(number)
            on.post("asked")
            yield from on.take(("answered", number))
            on.mark("E")

    def server():
        for _ in range(clients * count):
            yield from on.take("asked")
            yield from on.work("serve", 4)
            on.post(("answered", asking.popleft()))

    yield from on.join(on.spawn(server(), "server"),
                       *(on.spawn(client(number), "client") for number in range(clients)))
