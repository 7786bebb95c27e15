"""Builds the programs of tests/workloads/probes for the tests that use them."""
import fcntl
import os
import subprocess
from collections import defaultdict

from support.tools import ROOT, WORKLOADS, events

SOURCES = ROOT / "tests/workloads/probes"
BUILT = WORKLOADS / "probes/built"

KNOWN = "gcc -O1 -g -pthread $S/../known.c"
LIBRARY = "gcc -O2 -g -shared -fPIC $S/library.c -Wl,--version-script=$S/library.map"
FOREIGN = "clang -O1 -g -fuse-ld=lld -nostdlib -shared -fPIC -ffreestanding -w"

# Each makes the file $T from the sources in $S.
RECIPES = {
    "pie": f"{KNOWN} -fPIE -pie -o $T",
    "no-pie": f"{KNOWN} -fno-pie -no-pie -o $T",
    "static": f"{KNOWN} -static -o $T",
    "lld": f"{KNOWN} -fuse-ld=lld -o $T",
    "stripped": f"{KNOWN} -rdynamic -s -o $T",
    "debuglink": f"{KNOWN} -Wl,--build-id=none -o $T && objcopy --only-keep-debug $T $T.debug"
                 " && objcopy --strip-all --add-gnu-debuglink=$T.debug $T",
    "arguments-gcc-O0": "gcc -O0 -g $S/arguments.c -o $T",
    "arguments-gcc-O2": "gcc -O2 -g $S/arguments.c -o $T",
    "arguments-clang-O0": "clang -O0 -g $S/arguments.c -o $T",
    "arguments-clang-O2": "clang -O2 -g $S/arguments.c -o $T",
    "arm64": f"{FOREIGN} --target=aarch64-linux-gnu $S/arguments.c -o $T",
    "arm": f"{FOREIGN} --target=armv7-linux-gnueabihf -marm $S/arguments.c -o $T",
    "thumb": f"{FOREIGN} --target=armv7-linux-gnueabihf -mthumb $S/arguments.c -o $T",
    "riscv64": f"{FOREIGN} --target=riscv64-linux-gnu -mno-relax $S/arguments.c -o $T",
    "shapes": "gcc -O2 -g $S/shapes.c $S/twin.c -o $T",
    "coroutines": "gcc -O2 -g $S/coroutines.c -o $T",
    "sandboxed": "gcc -O2 -g $S/sandboxed.c -o $T",
    "sleepers": "gcc -O1 -pthread $S/sleepers.c -o $T",
    "handwritten": "gcc -shared $S/handwritten.S -o $T",
    "libdemo.so.1": f"{LIBRARY} -fuse-ld=lld -Wl,-soname,$T -o $T",
    "throws": "g++ -O2 -g $S/throws.cc libdemo.so.1 -Wl,-rpath,'$ORIGIN' -o $T",
    "deep": "GOCACHE=$PWD/go-cache GO111MODULE=off go build -o $T $S/deep.go",
    "strings-go": "GOCACHE=$PWD/go-cache GO111MODULE=off go build -o $T $S/strings.go",
    "strings-rust": "rustc -g $S/strings.rs -o $T",
    "strings-rust-optimized": "rustc -g -O $S/strings.rs -o $T",
    "usdt-gcc": "gcc -O2 $S/usdt.c -o $T",
    "usdt-clang": "clang -O0 -fno-pie -no-pie -s $S/usdt.c -o $T",
    "usdt-lld": "gcc -O2 -fuse-ld=lld $S/usdt.c -o $T",
    "operands": "gcc -shared -nostdlib $S/operands.S -o $T",
    "operands-arm64": f"{FOREIGN} --target=aarch64-linux-gnu $S/operands.S -o $T",
    "requests": "gcc -O1 -g -D_GNU_SOURCE $S/requests.c -o $T",
    "panics": "rustc -g $S/panics.rs -o $T",
    "panics-optimized": "rustc -g -O $S/panics.rs -o $T",
}


def build_all():
    """Whatever is older than a source or than this file. Returns their folder."""
    BUILT.mkdir(parents=True, exist_ok=True)
    inputs = [__file__, *SOURCES.parent.glob("*.[ch]"), *SOURCES.rglob("*")]
    newest = max(os.path.getmtime(path) for path in inputs)
    with open(BUILT / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, recipe in RECIPES.items():
            if not (BUILT / name).exists() or (BUILT / name).stat().st_mtime < newest:
                subprocess.run(recipe, shell=True, check=True, cwd=BUILT,
                               env={"PATH": "/usr/bin:/bin", "S": str(SOURCES), "T": name})
    return BUILT


def line_of(source, text):
    """The number of the first line that holds the text."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def uprobes(binary, *places):
    return " ".join(f"--uprobe '{binary}:{place}'" for place in places)


def hits(guest):
    """The fields of each hit, by the name of its event."""
    found = defaultdict(list)
    for event in events(guest / "trace.ktr"):
        found[event["event"].split(":")[1]].append(
            {name: value for name, value in event["fields"].items() if name[:2] != "__"})
    return found
