"""What becomes of a file that has the name of an output."""
import fcntl
import os
import shutil
import subprocess

import pytest

from support.tools import FIXTURES, KTR, info, ktr

SHAPES = FIXTURES / "profile/shapes.ktr"
THEIRS = b"\x17\x08\x44tracing6\0" + bytes(range(256))  # how trace-cmd begins a file


def export(folder, name, *words, **options):
    return ktr("export", SHAPES, "-o", name, *words, cwd=folder, **options)


def names(folder):
    return sorted(os.listdir(folder))


def has_attributes(folder):
    try:
        os.setxattr(folder, "user.test", b"")
    except OSError:
        return False
    return True


def test_another_tools_file_is_never_deleted(tmp_path):
    (tmp_path / "trace.dat").write_bytes(THEIRS)
    messages = [export(tmp_path, "trace.dat").err for _ in range(4)]
    assert names(tmp_path) == ["trace.dat", "trace.dat.old", "trace.dat.old.1"]
    assert (tmp_path / "trace.dat.old").read_bytes() == THEIRS
    assert "the previous trace.dat is now trace.dat.old.1" in messages[1]


@pytest.mark.parametrize("suffix", ["ktr", "dat", "svg", "html", "json", "folded"])
def test_ktr_keeps_one_earlier_file_of_its_own(tmp_path, suffix):
    for _ in range(3):
        export(tmp_path, f"x.{suffix}")
    is_known = suffix not in ("json", "folded") or has_attributes(tmp_path)
    assert names(tmp_path) == [f"x.{suffix}{end}" for end in ("", ".old", ".old.1")[:3 - is_known]]


def test_an_export_that_was_overwritten_is_no_longer_ktrs(tmp_path):
    export(tmp_path, "x.folded")
    (tmp_path / "x.folded").write_text("mine 1\n")
    for _ in range(3):
        export(tmp_path, "x.folded")
    assert (tmp_path / "x.folded.old").read_text() == "mine 1\n"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink("nowhere", path)])
def test_a_backups_name_may_be_anything(tmp_path, make):
    make(tmp_path / "x.ktr.old")
    before = os.lstat(tmp_path / "x.ktr.old").st_ino
    export(tmp_path, "x.ktr")
    export(tmp_path, "x.ktr")
    assert os.lstat(tmp_path / "x.ktr.old").st_ino == before
    assert info(tmp_path / "x.ktr.old.1")["complete"]


def test_a_hard_link_is_not_written_through(tmp_path):
    (tmp_path / "precious").write_text("precious")
    os.link(tmp_path / "precious", tmp_path / "x.ktr")
    export(tmp_path, "x.ktr")
    assert (tmp_path / "precious").read_text() == "precious"


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_file_that_is_being_written_keeps_its_name(tmp_path, is_locked):
    (tmp_path / "x.ktr").write_text("so far")
    (tmp_path / "x-1.ktr").write_text("earlier")
    with open(tmp_path / "x.ktr", "r" if is_locked else "a") as file:
        if is_locked:
            fcntl.flock(file, fcntl.LOCK_EX)
        said = export(tmp_path, "x.ktr").err
    assert "x.ktr is being written, so this goes to x-2.ktr" in said and "to x-2.ktr (" in said
    assert [(tmp_path / name).read_text() for name in ("x.ktr", "x-1.ktr")] == ["so far", "earlier"]


def test_a_script_may_hold_an_empty_file_open(tmp_path):
    with open(tmp_path / "x.ktr", "w"):
        export(tmp_path, "x.ktr")
    assert info(tmp_path / "x.ktr")["complete"]


def test_exports_at_once_all_succeed(tmp_path):
    (tmp_path / "x.ktr").write_text("theirs")
    exports = [subprocess.Popen([KTR, "export", SHAPES, "-o", "x.ktr"], cwd=tmp_path)
               for _ in range(8)]
    assert [process.wait() for process in exports] == [0] * 8
    assert (tmp_path / "x.ktr.old").read_text() == "theirs"


def test_a_later_backup_that_is_being_read_is_not_replaced(tmp_path):
    (tmp_path / "x.ktr.old").write_text("theirs")
    for name in ("x.ktr", "x.ktr.old.1"):
        shutil.copy(SHAPES, tmp_path / name)
    ktr("export", "x.ktr.old.1", "-o", "x.ktr", cwd=tmp_path, status=2)


def test_no_backup_begins_with_the_name_of_a_callgrind_file(tmp_path):
    """KCachegrind would add its costs."""
    for _ in range(3):
        assert "warning" not in export(tmp_path, "x.callgrind").err
    assert names(tmp_path) == ["old.x.callgrind", "x.callgrind"]
    (tmp_path / "x.callgrind2").touch()
    assert "add the costs of x.callgrind2" in export(tmp_path, "x.callgrind").err
