"""--timerlat and --osnoise, on the kernel's text, whose numbers are the known answers."""
import json

from support.story import keyed
from support.tools import ktr


def report(lines, *words):
    text = "".join(f"{task:>24} [{cpu:03}] d.h1. {30 + us / 1e6:12.6f}: {body}\n"
                   for us, cpu, task, body in lines)
    whole = json.loads(ktr("report", "-", "--format", "json", *words, stdin=text.encode()).out)
    return {**whole["tables"], "notes": "\n".join(whole["notes"])}


def noise(kind, who, ns):
    return f"{kind}_noise: {who} start 30.000000000 duration {ns} ns"


def activation(us, cpu, irq_ns, thread_ns, *noises):
    sample = "#{:<5} context {:>6} timer_latency {:9} ns"
    return [(us, cpu, "<idle>-0", sample.format(us, "irq", irq_ns)),
            *((us + 1, cpu, "<idle>-0", body) for body in noises),
            (us + 9, cpu, f"timerlat/{cpu}-{20 + cpu}", sample.format(us, "thread", thread_ns))]


TIMERLAT = [(10, 0, "<idle>-0", noise("irq", "eth0:24", 900_000)),
            *activation(1000, 0, 800, 10_800, noise("irq", "local_timer:236", 9000)),
            *activation(1500, 1, 100, 3000),
            *activation(2000, 0, 1200, 51_200, noise("irq", "local_timer:236", 2000),
                        noise("thread", "   rival:77", 45_000))]


def test_timerlat_by_cpu_and_context():
    found = report(TIMERLAT, "--timerlat")
    assert keyed(found["timerlat"], "cpu context", "count min_ns avg_ns max_ns") == {
        (0, "irq"): (2, 800, 1000, 1200), (0, "thread"): (2, 10_800, 31_000, 51_200),
        (1, "irq"): (1, 100, 100, 100), (1, "thread"): (1, 3000, 3000, 3000)}
    assert {(row["context"], row["from_ns"]) for row in found["timerlat_buckets"]
            if row["count"]} == {("irq", 64), ("irq", 512), ("irq", 1024), ("thread", 2048),
                                 ("thread", 8192), ("thread", 32768)}
    assert keyed(found["worst_timerlat"], "duration_ns", "cause") == {
        51_200: "IRQ latency 1.20 us, then thread rival 45.0 us",
        10_800: "IRQ latency 800 ns, then irq local_timer 9.00 us", 3000: "IRQ latency 100 ns"}


def test_timerlat_of_each_cpu_and_of_one():
    buckets = report(TIMERLAT, "--timerlat", "--by", "cpu")["timerlat_buckets"]
    assert [sum(row["count"] for row in buckets if row["cpu"] == cpu) for cpu in (0, 1)] == [4, 2]
    assert {row["cpu"] for row in report(TIMERLAT, "--timerlat", "--cpu", 1)["timerlat"]} == {1}


def test_the_span_ends_at_the_threads_sample():
    worst = report(TIMERLAT, "--hist", "timerlat")["worst"]
    assert keyed(worst, "duration_ns", "pid start_ns")[51_200] == (20, 30_002_009_000 - 51_200)
    assert len(worst) == 3


def test_osnoise_by_cpu_and_by_source():
    def gap(ns, interference):
        return f"sample_threshold: start 30.000000000 duration {ns} ns interference {interference}"

    found = report([(us, 1, "osnoise/1-21", body) for us, body in enumerate([
        noise("irq", "local_timer:236", 4000), gap(4000, 1), gap(6000, 0),
        "1000         10  99.00000       6      1      0      1      0      0",
        noise("irq", "local_timer:236", 5000), noise("softirq", "  NET_RX:3", 2000),
        noise("thread", "   rival:77", 3000), noise("nmi", "", 1000).replace(":  ", ": "),
        gap(30_000, 4),
        "1000         30  97.00000      30      0      1      1      1      1"])], "--osnoise")
    assert found["osnoise"] == [dict(
        cpu=1, periods=2, runtime_ns=2_000_000, noise_ns=40_000, available_percent=98,
        max_noise_ns=30_000, max_single_ns=30_000, hw=1, nmi=1, irq=2, softirq=1, thread=1)]
    assert keyed(found["noise_sources"], "source name", "count total_ns") == {
        ("irq", "local_timer"): (2, 9000), ("hw", "hardware or hypervisor"): (1, 6000),
        ("softirq", "NET_RX"): (1, 2000), ("thread", "rival"): (1, 3000), ("nmi", "NMI"): (1, 1000)}
    assert "another 19.0 us" in found["notes"]


def test_samples_at_scale():
    lines = [line for at in range(5000) for line in activation(100 * at + 100, at % 4, 5, at + 9)]
    rows = report(lines, "--timerlat")["timerlat"]
    assert sum(row["count"] for row in rows) == 10_000
    assert max(row["max_ns"] for row in rows) == 5008
