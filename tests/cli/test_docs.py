"""The manual's reading commands, its flags and its links. support/manual.py has the conventions."""
import functools
import lzma
import os
import re

import pytest

from support.manual import PAGES, READING, examples
from support.tools import FIXTURES, ROOT, commands, flags_of, ktr, on_terminal, run

# In the order in which they are tried.
FITTING = ["manual/checkout.ktr", "profile/base.ktr", "manual/background.ktr", "ktr/graph.ktr",
           "ktr/descriptors.ktr", "manual/leaks.ktr", "ktr/incident.ktr", "ktr/io.ktr",
           "ktr/sched.ktr", "tracer-text/timerlat.dat.xz", "tracer-text/osnoise.dat.xz"]
TRACE_NAME = re.compile(r"[\w*/.-]+\.(ktr|dat|data|txt|folded)(\.gz)?")
# tests/kernel/test_tutorial.py runs the tutorial's other commands, on recordings of its own.
EXAMPLES = [example for example in examples()
            if example.words[0] in READING and (example.traces or example.page != "tutorial.md")]


@functools.cache
def content_of(fixture):
    content = (FIXTURES / fixture).read_bytes()
    return lzma.decompress(content) if fixture.endswith(".xz") else content


def attempt(example, traces, folder):
    """Runs it in `folder`, where each trace that it names is a fixture."""
    folder.mkdir()
    words, inputs = [], []
    for before, word in zip(["", *example.words], example.words):
        if before == "-o" or TRACE_NAME.fullmatch(word):
            word = os.path.basename(word)
            inputs += [word] * (before != "-o")
        words.append(word)
    for name in inputs or ["trace.ktr"]:
        (folder / name).write_bytes(content_of(traces.get(name) or traces[""]))
    return ktr(*words, cwd=folder, status=None,
               stdin=content_of(traces[""]) if "-" in words else b"")


def shows(shown, printed):
    """A line `...` stands for any lines, and so does the end."""
    def squeeze(lines):
        return [" ".join(line.split()) for line in lines if line.strip()]

    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + r"\n"
                      for line in squeeze(shown))
    return re.match(pattern, "\n".join(squeeze(printed.splitlines())) + "\n")


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_reading_command(example, tmp_path):
    if not example.traces:
        errors = []
        for fixture in FITTING:
            result = attempt(example, {"": fixture}, tmp_path / str(len(errors)))
            if result.status == 0:
                return
            errors.append(f"{fixture}: {result.err}")
        pytest.fail("".join(errors))

    result = attempt(example, example.traces, tmp_path / "run")
    out = result.out
    for words in example.filters:
        assert words[0] in ("head", "tail", "grep")
        out = run(*words, stdin=out.encode()).out
    # An example may be of a mistake, if it shows the message.
    assert result.status == 0 or example.shown and shows(["...", example.shown[-1]], result.err)
    if not shows(example.shown, out + result.err):
        narrow = "\n".join(on_terminal(*example.words, cwd=tmp_path / "run"))
        assert shows(example.shown, narrow), narrow


def test_queries():
    [script] = re.findall(r"(?s)```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text())
    ktr("sql", FIXTURES / "profile/base.ktr", stdin=script.encode())


def test_the_examples_are_found():
    assert len(EXAMPLES) > 50 and any(example.traces and example.shown for example in EXAMPLES)


@functools.cache
def known_flags():
    return {command: {*flags_of(command), "--help"} for command in commands()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_exist(page):
    for command, rest in re.findall(r"\bktr ([a-z]+)\b((?: +[^\s;`\"|&#]+)*)", page.read_text()):
        if command in known_flags():
            # What follows a program's name is that program's.
            ours = re.split(r" (?:--|\./\S+|cyclictest|ktr)(?= |$)", rest)[0]
            assert set(re.findall(r" (--[a-z][\w-]*)", ours)) <= known_flags()[command], rest


def prose_of(page):
    return re.sub(r"^```(?:.*\n)+?```$", "", page.read_text(), flags=re.M)


def anchors_of(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+://)([\w./-]*)(?:#([^)\s]+))?\)", prose_of(page)):
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors_of(target):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"{page.name})" not in readme.read_text()] == []
