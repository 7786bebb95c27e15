"""The reports of a kept recording, as the release that made it gave them."""
import json
import lzma
import sys
from pathlib import Path

from support.tools import ktr, listing, tables

VIEWS = {
    "sched": ["--sched"], "syscalls": ["--syscalls"], "lost": [], "function": ["--functions"],
    "graph": ["--functions"], "uprobes": ["--functions"], "kprobes": ["--hist", "call"],
    "stacks": ["--offcpu", "--locks"], "io": ["--io", "--irq"], "incident": ["--offcpu"],
    "descriptors": ["--files", "--net"],
}


def reports(trace):
    views = VIEWS[trace.stem]
    about = json.loads(ktr("info", trace, "--arguments", "--format", "json").out)
    return {"info": about, "listing": listing(trace),
            "tables": tables(trace, *views) if views else {}}


def stored(trace):
    return json.loads(lzma.decompress(trace.with_suffix(".json.xz").read_bytes()))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.with_suffix(".json.xz").write_bytes(lzma.compress(json.dumps(reports(path)).encode()))
