"""What needs a flight recording that outlasts the recorder's memory of names."""
import subprocess

from support.tools import KTR, WORKLOADS, events, info, tables


def test_names_and_symbols_outlast_the_window(verdicts, tmp_path):
    """ftrace's tasks and perf's are named by different parts, so each has a recording."""
    flags = {"events": ["-e", "sys_enter_lseek"], "samples": ["--profile-event", "cs"]}
    recorders = [subprocess.Popen([KTR, "record", *words, "--last", "1s", "-d", "16s", "-o",
                                   tmp_path / name, WORKLOADS / "record/stalls", "0"])
                 for name, words in flags.items()]
    assert [recorder.wait(120) for recorder in recorders] == [0, 0]
    for name in flags:
        assert info(tmp_path / name)["duration_ns"] == 1_000_000_000
        assert {event["comm"] for event in events(tmp_path / name)} == {"stalls"}
    assert "main" in {row["name"] for row in tables(tmp_path / "samples", "--profile")["profile"]}
