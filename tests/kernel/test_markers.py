"""With copy_trace_marker, every program's marks fail while one instance cannot take them."""
import pytest

from support.state import AWAIT, TRACEFS, unchanged
from support.tools import events

pytestmark = pytest.mark.kernels("newest")

# Marks all the time, on the CPU that is not recorded. `finish` prints the failures and the marks.
MARKING = AWAIT + f"""
    cp /dev/null {TRACEFS}/trace
    mkdir {TRACEFS}/instances/theirs; echo 1 >{TRACEFS}/instances/theirs/options/copy_trace_marker
    (
        taskset -pc 1 $BASHPID >/dev/null
        exec 5>{TRACEFS}/trace_marker
        until [[ -e /tmp/enough ]]; do
            echo other >&5 && ((++marks)) || ((++failures))
            read -rt 0.02 <> <(:)
        done
        echo $((failures)) $marks $(grep -c other {TRACEFS}/instances/theirs/trace)
    ) & marker=$!
    mark() {{ taskset -c 0 sh -c "echo $1 >{TRACEFS}/trace_marker"; }}
    finish() {{
        : >/tmp/enough; wait $marker; rm /tmp/enough
        rmdir {TRACEFS}/instances/theirs; : >{TRACEFS}/trace
    }}
"""


def marks(trace):
    return [event["fields"]["buf"].strip() for event in events(trace, "-e", "print")]


def test_other_tracers_marks_never_fail(guest):
    with unchanged(guest):
        done = guest.sh(MARKING + f"""
            ktr record -o off.ktr -e print --cpus 0 -e sys_enter_getppid -R traceoff \\
                taskset -c 0 bash -c 'echo ours >{TRACEFS}/trace_marker; known syscalls 1; sleep .2'
            ktr start -e print --cpus 0; mark started; ktr stop -o started.ktr
            ktr record -o killed.ktr -e print & recorder=$!
            await '[[ -e killed.ktr ]]'
            guard=$(pgrep -P $recorder -x ktr-guard)
            kill -KILL $guard $recorder
            await "! grep -qs '^State:.[^Z]' /proc/$guard/status /proc/$recorder/status"
            ktr reset
            finish""")
    failures, written, arrived = map(int, done.out.split()[-3:])
    assert (failures, arrived) == (0, written), done.err
    assert marks(guest / "started.ktr") == ["started"]
    assert "other" not in marks(guest / "off.ktr")


def test_extract_pauses_an_instance_without_failing_marks(guest):
    done = guest.sh(MARKING + f"""
        await 'grep -q other {TRACEFS}/instances/theirs/trace'
        ktr extract -B theirs
        cat {TRACEFS}/instances/theirs/{{tracing_on,options/copy_trace_marker}}
        finish""")
    assert done.out.split()[:3] == ["1", "1", "0"]
