"""The commands that the manual shows.

A comment before a code block says what its reading commands run on:

    <!-- trace: ktr/sched.ktr -->    this fixture, and the output that is shown must be its output
    <!-- trace: old.ktr=profile/base.ktr new.ktr=profile/slow.ktr -->    the same, for each name
    <!-- not run: REASON -->         nothing; only their flags are checked

Output is shown as in a pipe, or as on a terminal of 80 columns. Without a comment, any of a few
fixtures will do, and only the exit status counts. A command that names another host is never run.
"""
import re
import shlex
from dataclasses import dataclass

from support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
READING = {"report", "why", "whatif", "diff", "sql", "info", "export"}
BLOCK = re.compile(r"^(?:<!-- (?P<comment>.*) -->\n+)?"
                   r"(?:```\w*\n(?P<fenced>(?:.*\n)*?)```$"
                   r"|(?<=\n\n)(?P<indented>(?: {4}.*\n|\n(?= {4}))+))", re.M)

RUNS_KTR = re.compile(r"(^|sudo |[|&] |^\w+=\S+ )ktr ")
# Another host, a synopsis, or a file that no fixture stands for.
NEVER_RUN = re.compile(r"\bssh | \[[A-Z-]|\b(OLD|FILE|SPAN)\b|--(plugin|sysroot|vmlinux) ")


@dataclass
class Example:
    page: str
    words: list  # after `ktr`
    filters: list  # the commands that its output is piped through
    traces: dict  # by the name that the command uses, or "" for any
    shown: list

    def __str__(self):
        return f"{self.page}: ktr {shlex.join(self.words)}"


def tokens(line):
    """None while the line goes on in the next."""
    lexer = shlex.shlex(re.sub(r"\$\(.*?\)", "1", line).replace("\\\n", " "), posix=True,
                        punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return None


def command_lines(block):
    """Each command line, with the output that follows it."""
    lines = block.splitlines()
    has_prompts = any(line.lstrip().startswith("$ ") for line in lines)
    found = []
    while lines:
        line = lines.pop(0).strip()
        if line.startswith("$ ") if has_prompts else RUNS_KTR.search(line):
            line = line.removeprefix("$ ")
            while tokens(line) is None:
                line += "\n" + lines.pop(0)
            found.append((line, []))
        elif has_prompts and found:
            found[-1][1].append(line)
    return found


def pipelines(line):
    """A list of commands for each pipeline, without sudo, variables and redirections."""
    found, words = [[[]]], iter(tokens(line))
    for word in words:
        if word in ("&&", "||", ";", "&"):
            found.append([[]])
        elif word == "|":
            found[-1].append([])
        elif word in ("<", ">", ">>"):
            next(words)
        elif found[-1][-1] or not re.fullmatch(r"sudo|\w+=.*", word):
            found[-1][-1].append(word)
    return found


def examples_in(page):
    for block in BLOCK.finditer(page.read_text()):
        kind, _, value = (block["comment"] or "").partition(": ")
        if kind == "not run":
            continue
        traces = dict(word.rpartition("=")[::2] for word in value.split() if kind == "trace")
        for line, shown in command_lines(block["fenced"] or block["indented"] or ""):
            if NEVER_RUN.search(line.split(" #")[0]):
                continue
            for pipeline in pipelines(line):
                for at, words in enumerate(pipeline):
                    if words[:1] == ["ktr"]:
                        yield Example(page.name, words[1:], pipeline[at + 1:], traces, shown)


def examples():
    return [example for page in PAGES for example in examples_in(page)]
