"""In a guest whose clock counts instructions: what --files and --net cost, beside strace."""
from pathlib import Path

from benchmarks.measure import KTR, ROOT, number_in, output_of, show

# Each program times itself. Its start waits for this machine's files, and so moves that clock.
WORK = """
exec &>"$1.out"
dd if=/dev/zero of=copy bs=4096 count={blocks}
rm copy
TIMEFORMAT='opened in %R'
time for ((i = 0; i < {opens}; i++)); do read -r <f; done
redis-benchmark -h 127.0.0.1 -p 7100 -n {requests} -c 10 -t set --csv
"""

# With -P, the command is not traced. The first round only fills the caches.
WAYS = """
set -e
cd /run && cp "$OUT/work" . && mkfifo go over && echo text >f
redis-server --bind 127.0.0.1 --port 7100 --save '' --hz 1 >/dev/null & server=$!
until redis-cli -h 127.0.0.1 -p 7100 ping &>/dev/null; do sleep 1; done
bash work warm
bash work untraced
sleep infinity &
{ktr} record --files --net -P $! bash work bystander
for view in files net; do
    bash -c 'read -r <go; bash work $0; echo >over' $view &
    {ktr} record --$view -P $server,$! sh -c 'echo >go; cat over'
done
strace -y -o /dev/null -p $server &
strace -f -y -o /dev/null bash work strace
cp ./*.out "$OUT"
"""


def times_in(output: Path) -> dict[str, float]:
    text = output.read_text()
    return {"dd, 4 KiB blocks": number_in(text, r"copied, ([\d.]+) s"),
            "bash, a tiny file": number_in(text, r"opened in ([\d.]+)"),
            "redis and its benchmark": 1 / number_in(text, r'"SET","([\d.]+)"')}


def run(folder: Path, runs: int, scale: float) -> None:
    """Once, since load on this machine does not show. The recorder shares the guest's one CPU."""
    folder = folder / "descriptors"
    folder.mkdir(exist_ok=True)
    (folder / "ways").write_text(WAYS.format(ktr=KTR))
    (folder / "work").write_text(WORK.format(blocks=int(8000 * scale), opens=int(2000 * scale),
                                             requests=int(2000 * scale)))
    output_of(ROOT / "tests/support/in-guest", "-i", "-c", 1, "-t", int(150 + 100 * scale),
              "-a", "norandmaps", "-o", folder, folder / "ways")
    times = {output.stem: times_in(output) for output in folder.glob("*.out")}
    for work, untraced in times["untraced"].items():
        slower = {way: times[way][work] / untraced for way in times}
        for view in "files", "net":
            show(f"--{view}: {work}", f"{slower[view]:.2f}x", f"strace {slower['strace']:.2f}x",
                 f"{slower[view] / slower['strace']:.2f}x")
        show("  not traced, beside both", f"{slower['bystander']:.2f}x", "", "")
