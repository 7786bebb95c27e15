"""What users of perf, trace-cmd and bcc type first ends in advice that gets them going."""
import re

import pytest

from support.tools import ROOT, commands, flags_of, ktr

WRONG_TURNS = {
    "record -p 1234": "-P 1234",
    "record -p1234,1235 sleep 1": "-P 1234,1235",
    "uprobe ./app:f -p 1234": "-P 1234",
    "top -p 1234": "-P",
    "stat -p 1234": "-P",
    "record -P nginx": "pgrep -d, nginx",
    "record -t 1234": "-P PID",
    "record -F 99 -a -g -- sleep 5": "--profile=99",
    "record -aF99": "--profile=99",
    "record -F max true": "--profile=HZ",
    "record -c 10000 true": "--profile=HZ",
    "record --freq=99 true": "--profile=HZ",
    "record -C 0-3": "--cpus 0-3",
    "record -g": "leave it out",
    "record -ag -- sleep 5": "leave it out",
    "record -g ./app": "leave it out",
    "record -g sha256sum file": "leave it out",
    "record -g -p 1234": "leave it out",
    "record --call-graph dwarf true": "--unwind",
    "record -e cycles true": "--profile-event cycles",
    "record -e cache-misses:u,cycles true": "ktr stat -e cache-misses",
    "record -e probe:vfs_read true": "--kprobe",
    "record -e probe_app:parse true": "--uprobe",
    "uprobe ./app parse": "./app:parse",
    "uprobe ./app:f ./app -x": "after '--'",
    "kprobe vfs_read ls": "after '--'",
    "kprobe vfs_read ls -l": "after '--'",
    "kprobe vfs_read bin/app": "after '--'",
    "record --profile 99 true": "--profile=99",
    "record --graph ./app": "-p function_graph",
    "record --summary true": "option of 'ktr report'",
    "stream -e sched --last 1s": "option of 'ktr record'",
    "stream -e sched -o out": "keeps no file",
    "start -e sched -o out": "ktr stop -o",
    "record sched": "Did you mean --sched?",
    "top syscalls": "Did you mean --syscalls?",
    "report summary": "Did you mean --summary?",
    "record -o app.svg true": "ktr export -o app.svg",
    "stop -o app.html": "ktr export -o app.html",
    "export app.svg": "-o app.svg",
    "export - copy.dat": "-o copy.dat",
    "export --json": "suffix of -o",
    "report --pid nginx": "--comm nginx",
    "report -n 5": "--top N",
    "why / wakeup": "ktr why wakeup /",
    "uprobe -x ./app parse": "./BINARY:FUNC",
    "stat -C 0": "--cpus",
    "record --off-cpu true": "--offcpu",
    "record -sched true": "--sched",
    "record -B mine -e sched": "instance of its own",
    "record --": "-a for the whole machine",
    "uprobe ./app:f --": "no COMMAND follows",
    "script": "ktr report",
    "read": "ktr stream",
    "sched record": "ktr record --sched",
    "lock contention": "ktr report --locks",
    "trace ls": "ktr record --syscalls",
    "probe -x ./app f": "ktr uprobe",
    "annotate": "--annotate FUNC",
    "offcputime": "--offcpu",
    "biolatency": "--io",
    "./app": "ktr record ./app",
    "-e sched": "ktr record -e",
    "version": "ktr --version",
    "reprot": "report",
    "report --stdio": "--profile",
    "report -g": "--tree",
    "report --no-children": "self and total",
    "report -p 1234": "--tgid",
    "report --symfs /board": "--sysroot",
    "report --stat": "ktr info",
    "report --json": "--format json",
    "report -o out.svg": "ktr export",
    "list": "events, tracers",
    "list -e": "ktr list events",
}


@pytest.mark.parametrize("line", WRONG_TURNS)
def test_wrong_turn(line, tmp_path):
    result = ktr(*line.split(), status=2, cwd=tmp_path)
    assert WRONG_TURNS[line] in result.err and not result.out
    assert max(map(len, result.err.splitlines())) <= 80
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", ["src/cli/habits.c", "docs/migrating.md", "docs/boards.md"])
def test_advice_names_commands_and_flags_that_exist(file):
    known = {command: flags_of(command) for command in commands()}
    advised = re.findall(r"(?:[`'/]|[:;] |  |HOST |board )ktr ([a-z]+)\b((?: [^\s;`\"|]+)*)",
                         (ROOT / file).read_text())
    assert len(advised) > 5
    for command, words in advised:
        assert set(re.findall(r" (--?[a-zA-Z][\w-]*)", words)) <= set(known[command]), words
