"""In a guest whose clock counts instructions: what --files and --net cost, beside strace."""
from pathlib import Path

from benchmarks.measure import KTR, ROOT, output_of, show

WORK = """
timed() {{
    local name=$1 start=$EPOCHREALTIME
    shift
    "$@" >/dev/null || exit
    echo "$way $name $start $EPOCHREALTIME" >>times
}}
way=$1
timed copy dd if=/dev/zero of=copy bs=4096 count={blocks} status=none
timed open cat $(<names)
timed redis redis-benchmark -h 127.0.0.1 -p 7100 -n {requests} -c 10 -t set -q
rm copy
"""

# With -P, the command is not traced. The first round only fills the caches.
WAYS = """
set -e
cd /run && cp "$OUT/work" . && mkfifo go over && echo text >f
yes f | head -n {opens} >names
redis-server --bind 127.0.0.1 --port 7100 --save '' --hz 1 >/dev/null & server=$!
until redis-cli -h 127.0.0.1 -p 7100 ping &>/dev/null; do sleep 1; done
bash work warm
bash work untraced
sleep infinity &
{ktr} record --files --net -P $! bash work bystander
export way
for way in files net; do
    bash -c 'read -r <go; bash work $way; echo >over' &
    {ktr} record --$way -P $server,$! sh -c 'echo >go; cat over'
done
strace -y -o /dev/null -p $server &
strace -f -y -o /dev/null bash work strace
cp times "$OUT"
"""

TITLES = {"copy": "dd, 4 KiB blocks", "open": "cat, tiny files", "redis": "redis and its benchmark"}


def run(folder: Path, runs: int, scale: float) -> None:
    """Once, since such a clock gives the same each time. The recorder shares the one CPU."""
    folder = folder / "descriptors"
    folder.mkdir(exist_ok=True)
    (folder / "ways").write_text(WAYS.format(ktr=KTR, opens=int(500 * scale)))
    (folder / "work").write_text(WORK.format(blocks=int(2000 * scale), requests=int(500 * scale)))
    output_of(ROOT / "tests/support/in-guest", "-i", "-c", 1, "-t", int(150 + 100 * scale),
              "-a", "norandmaps", "-o", folder, folder / "ways")
    seconds = {(way, name): float(end) - float(start) for way, name, start, end in
               map(str.split, (folder / "times").read_text().splitlines())}
    for name, title in TITLES.items():
        slower = {way: time / seconds["untraced", name]
                  for (way, work), time in seconds.items() if work == name}
        for view in "files", "net":
            show(f"--{view}: {title}", f"{slower[view]:.2f}x", f"strace {slower['strace']:.2f}x",
                 f"{slower[view] / slower['strace']:.2f}x")
        show("  not traced, beside both", f"{slower['bystander']:.2f}x", "", "")
