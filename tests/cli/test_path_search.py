"""Whatever looks a program up in PATH finds the one that a shell would run."""
import shutil

from support.tools import WORKLOADS, ktr


def test_a_folder_is_no_program(tmp_path):
    (tmp_path / "bin/sched").mkdir(parents=True)
    result = ktr("record", "sched", status=2, cwd=tmp_path, env={"PATH": f"{tmp_path}/bin"})
    assert "Did you mean --sched?" in result.err


def functions_offered(folder, path):
    out = ktr("complete", "uprobe", "app:mai", cwd=folder, env={"PATH": path}).out
    return [line.split("\t")[0] for line in out.splitlines()[1:]]


def test_a_probe_is_in_the_file_that_would_run(tmp_path):
    for folder, program in (("first", shutil.which("true")), (".", WORKLOADS / "known"),
                            ("last", shutil.which("true"))):
        (tmp_path / folder).mkdir(exist_ok=True)
        shutil.copy(program, tmp_path / folder / "app")
    assert functions_offered(tmp_path, "first:.") == []
    assert functions_offered(tmp_path, ":last") == ["app:main"]
    (tmp_path / "first/app").chmod(0o644)
    assert functions_offered(tmp_path, "first:.:last") == ["app:main"]
