"""Queries and the Parquet export, on a generated trace. DuckDB is a peer if it is in PATH."""
import shutil
from functools import partial
from pathlib import Path

from benchmarks.generated import from_text, scheduler_text
from benchmarks.measure import (KTR, compare, events_of, medians, output_of, show, show_memory,
                                wall_seconds)

GROUP = "SELECT next_pid, count(*) FROM sched_switch GROUP BY 1"
WINDOW = "SELECT count(*) FROM sched_switch WHERE {}ts_ns BETWEEN 101000000000 AND 101010000000"
PERCENTILE = "SELECT pid, percentile(duration_ns, 99) FROM spans WHERE kind = 'wakeup' GROUP BY 1"
AWK = """trace-cmd report -i "$0" |
    awk '/sched_switch/ { n[$(NF - 1)]++ } END { for (t in n) print t, n[t] }'"""


def run(folder: Path, runs: int, scale: float) -> None:
    trace = from_text(folder, scheduler_text(int(500_000 * scale), 4, 100, 0))
    dat, out = folder / "generated.dat", folder / "tables"
    output_of(KTR, "export", trace, "-o", dat)

    def race(what: str, ours: list[object], peer: str, theirs: list[object]) -> None:
        mine, other = medians(runs, partial(wall_seconds, KTR, *ours),
                              partial(wall_seconds, *theirs))
        compare(what, mine, peer, other)

    race(f"Switches by task, {events_of(trace)}", ["sql", GROUP, trace],
         "trace-cmd | awk", ["sh", "-c", AWK, dat])
    race("A window of 10 ms", ["sql", WINDOW.format(""), trace],
         "without the index", [KTR, "sql", WINDOW.format("+"), trace])
    race("p99 of wakeups by task", ["sql", PERCENTILE, trace],
         "report --sched", [KTR, "report", "--sched", trace])
    export: list[object] = ["export", trace, "--format", "parquet", "-o", out]
    show("Parquet, every table", f"{wall_seconds(KTR, *export):.3f} s", "", "")
    show_memory("Parquet, every table", *export)
    show_memory("Switches by task", "sql", GROUP, trace)
    if shutil.which("duckdb"):
        ours, theirs = out / "sched_switch.parquet", folder / "duckdb.parquet"
        race("Parquet, sched_switch", [*export, "--table", "sched_switch"], "DuckDB's copy",
             ["duckdb", "-c", f"COPY (FROM '{ours}') TO '{theirs}' (COMPRESSION zstd)"])
        size, peer_size = ours.stat().st_size, theirs.stat().st_size
        show("Its size", f"{size / 1e6:.2f} MB", f"DuckDB {peer_size / 1e6:.2f} MB",
             f"{size / peer_size:.2f}x")
