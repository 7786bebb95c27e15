"""
Names from a trace are text in every output. tests/fixtures/make-hostile-fixtures records a program
whose threads, functions, lock and markers have these. tests/native/test_native_live.py tries top.
"""
import csv
import io
import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from support.browser import Browser
from support.profiles import RECORDED, fake_vmlinux
from support.tools import FIXTURES, KTR, on_terminal, run

TRACE = FIXTURES / "hostile/names.ktr"
MARKUP = "f_</script><img src=x onerror=alert(1)>]]><!--"
FORMULA = "=SUM(1);\"q\",'"
# As JSON has them, and as they are shown.
TASKS = {"</script><b>": "</script><b>", "=1+1;\"q\",'": "=1+1;\"q\",'",
         "a\nb\x1b[31m": r"a\nb\x1b[31m", "\ufffd\ufffdx\x9b&lt;": r"\xff\xc0x\xc2\x9b&lt;"}
FUNCTIONS = {MARKUP, FORMULA, "f_a\nfn=b\r\x1b]0;t\x07", "f_\ufffd\ufffd\ufffe&lt;"}
VIEWS = ["report", "report -R", "report --summary", "report --graph", "report --functions",
         "report --sched", "report --offcpu", "report --locks --stacks", "report --hist mark",
         "report --syscalls --by comm", "report --irq --by comm", "report --profile --by comm",
         "report --tree --weight wall", "report --callers spin", "why mark --top 4 --stacks",
         "why call", "why lock", "diff --functions"]


def output(command, *words, trace=TRACE):
    """Fails on invalid UTF-8, and on any character that a terminal would obey."""
    traces = [trace, trace] if command.startswith("diff") else [trace]
    done = subprocess.run([KTR, *command.split(), *traces, *words], capture_output=True, check=True)
    assert not re.search("[\0-\b\v-\x1f\x7f-\x9f]", (done.stdout + done.stderr).decode())
    return done.stdout.decode()


def strings_in(value):
    if isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)
    elif isinstance(value, str):
        yield value


def assert_inert_csv(text):
    table = list(csv.reader(io.StringIO(text), strict=True))
    assert len(table) > 1 and {len(row) for row in table} == {len(table[0])}
    assert not [cell for row in table for cell in row if re.match(r"[=+@]|-(?![\d.]+$)", cell)]


@pytest.mark.parametrize("view", VIEWS)
def test_text_json_and_csv(view):
    text = output(view)
    assert "</script>" in text or "\\x" in text or "=1+1" in text or FORMULA in text
    assert not re.search(r"^(fn=b|b\\x1b)", text, re.MULTILINE)

    text = output(view, "--format", "json")
    documents = text.splitlines() if view in ("report", "report -R") else [text]
    assert all(json.loads(document) for document in documents)

    assert_inert_csv(output(view, "--format", "csv"))


@pytest.mark.parametrize("view", ["--lines", "--annotate"])
def test_source_files_their_lines_and_instructions(view, tmp_path):
    name, line = b'=a,"b"\n\x1b[1m\xff.c', b'@x,"y"\x1b]0;t\x07\xfe'
    source = os.fsencode(tmp_path) + b"/" + name
    with open(source, "wb") as file:
        file.write(line + b"\n")
    spelt = "".join(f"\\{byte:03o}" for byte in source)
    trace, vmlinux = RECORDED / "shapes.ktr", tmp_path / "vmlinux"
    function = fake_vmlinux(trace, vmlinux, f'.file 1 "{spelt}"\n.loc 1 1\njmp odd\nodd:\n')
    run("objcopy", "--redefine-sym", 'odd=o,"\x9b', vmlinux)
    words = view, function, "--vmlinux", vmlinux

    text = output("report", *words, trace=trace)
    found = set(strings_in(json.loads(output("report", *words, "--format", "json", trace=trace))))
    assert name.decode(errors="replace") + ":1" in found
    assert r'=a,"b"\n\x1b[1m\xff.c:1' in text
    assert (r'@x,"y"\x1b]0;t\x07\xfe' if view == "--lines" else r'<o,"\xc2\x9b>') in text
    assert_inert_csv(output("report", *words, "--format", "csv", trace=trace))


def test_names_arrive_whole():
    report = json.loads(output("report --sched --functions --locks --format json"))
    assert {*TASKS, *FUNCTIONS, "+lock<i>", "<u>guest"} <= set(strings_in(report))
    assert all(shown in output("report --sched") for shown in TASKS.values())
    assert "'" + FORMULA in [row["name"] for row in csv.DictReader(
        io.StringIO(output("report --functions --format csv")))]


def test_long_names_leave_room_for_the_last_title():
    lines = on_terminal("report", TRACE, "--locks", "--by", "pid", "--table", "locks")
    assert lines[1].endswith("HOLDER (INFERRED)") and max(map(len, lines[1:])) <= 80


def test_folded():
    lines = output("export --format folded --weight calls -o -").splitlines()
    assert all(re.fullmatch(r"[^;]+;[^;]+ \d+", line) for line in lines)
    assert len(lines) == len(TASKS) * (len(FUNCTIONS) + 2)


def test_callgrind(tmp_path):
    (tmp_path / "out").write_text(output("export --format callgrind -o -"))
    assert not re.search("^fn=b", (tmp_path / "out").read_text(), re.MULTILINE)
    shown = run("callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no",
                tmp_path / "out")
    assert MARKUP in shown.out and FORMULA in shown.out and "malformed" not in shown.err


def test_chrome_json():
    events = json.loads(output("export --format json -o -"))["traceEvents"]
    assert FUNCTIONS <= {event["name"] for event in events if event["cat"] == "calls"}
    for category in "marks", "counter", "events":
        assert set(TASKS) <= {event["name"] for event in events if event["cat"] == category}


def test_svg_and_html(tmp_path):
    for suffix in "svg", "html":
        text = output(f"export --arguments --format {suffix} -o -")
        (tmp_path / f"out.{suffix}").write_text(text)
    picture = ElementTree.parse(tmp_path / "out.svg")
    assert MARKUP in "".join(picture.getroot().itertext())

    with Browser() as browser:
        browser.open(tmp_path / "out.svg")
        assert not browser.texts("img, b, parsererror") and len(browser.texts("script")) == 1
        assert not browser.errors and len(browser.requests) == 1

        browser.open(tmp_path / "out.html")
        shown = ""
        for text in browser.visit_all("nav a", "main .choices a"):
            assert not browser.texts("img, u, main script, td b, td i, h2 *")
            shown += text
        assert all(name in shown for name in (MARKUP, FORMULA, "</script><b>", r"a\nb\x1b[31m",
                                              "&lt;", "+lock<i>", "<u>guest", "</title>"))
        assert not re.search("[\0-\x1f\x7f-\x9f]", shown) and len(browser.texts("script")) == 2
        assert not browser.errors and len(browser.requests) == 1
