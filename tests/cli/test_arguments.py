"""The arguments of a recorded COMMAND, in a file that holds them, reach no output unasked."""
import pytest

from support.ktr_reader import Block, blocks_of, counted, finished, frame, varint
from support.tools import FIXTURES, info, ktr

SHAPES = FIXTURES / "profile/shapes.ktr"
ARGUMENTS = "twins recursion"
METADATA, PROPERTY = 1, 2


def recorded_by(line, folder):
    entry = varint(PROPERTY) + counted(f"command\0{line}\0".encode())
    blocks = [block for block in blocks_of(SHAPES.read_bytes()) if block.type <= 3]
    (folder / "x.ktr").write_bytes(finished([*blocks, Block(METADATA, 1, frame(entry))]))
    return folder / "x.ktr"


@pytest.mark.parametrize("words", [
    *(f"export x.ktr -o - --format {name}" for name in ("html", "json", "svg", "callgrind")),
    "info x.ktr", "info x.ktr --format json", "report x.ktr --profile --format json",
    "diff x.ktr x.ktr --format json", "why call x.ktr --format json"])
def test_an_output(tmp_path, words):
    recorded_by("ktr record app --password=swordfish", tmp_path)
    shown = ktr(*words.split(), cwd=tmp_path).out
    assert "record app ..." in shown and "swordfish" not in shown
    assert "swordfish" in ktr(*words.split(), "--arguments", cwd=tmp_path).out


@pytest.mark.parametrize("suffix", ["ktr", "dat"])
def test_a_copy(tmp_path, suffix):
    for words, ending in ([], "..."), (["--arguments"], ARGUMENTS):
        ktr("export", SHAPES, "-o", tmp_path / f"copy.{suffix}", *words)
        shown = ktr("info", tmp_path / f"copy.{suffix}", "--arguments").out
        assert f" profiled {ending}\n" in shown


def test_a_pipe():
    assert info("-", stdin=SHAPES.read_bytes())["command"].endswith(" profiled ...")


@pytest.mark.parametrize("kept, cut", [
    ("ktr record app", " --password=x"),
    ("'/my bin/ktr' record -ae sched -f 'a == '\\''b c'\\''' -b8M './my app'", " x"),
    ("ktr record --profile app", " 99 -- x"),
    ("ktr record --output=x --user me -- -app", " x"),
    ("ktr record -o -- app", " ''"),
    ("ktr uprobe a:f -q b:g -d 1s -- app", " -- x"),
    ("ktr start -e sched app", " -e x"),
    ("ktr record --of-a-later-release value", " app x"),
    ("ktr later-command", " app x"),
    ("ktr record -e sched -a", ""),
    ("ktr record app", ""),
    ("ktr extract -B wifi -o x", ""),
    ("ktr record -f 'never closed", ""),
])
def test_where_the_program_ends(tmp_path, kept, cut):
    assert info(recorded_by(kept + cut, tmp_path))["command"] == kept + (" ..." if cut else "")
