"""The man pages and --help, as they are shown."""
import os
import re

import pytest

from support.tools import BUILD, ROOT, commands, flags_of, ktr, run

PAGES = BUILD / "src/cli/manual/man1"


def shown(page):
    result = run("man", "--warnings", "-l", PAGES / f"{page}.1",
                 env={"PATH": os.environ["PATH"], "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert not result.err
    return result.out


@pytest.mark.parametrize("command", commands())
def test_a_page_has_all_that_help_has(command):
    page, help_text = shown(f"ktr-{command}"), ktr(command, "--help").out
    for flag in flags_of(command):
        assert re.search(rf"^ +(-\w, )?{flag}\b", page, re.M), flag
    # Examples must survive being copied: no quote or dash may have turned into another.
    examples = help_text.split("\nExamples:\n")[1]
    assert "".join(examples.split()) in "".join(page.split())


def test_the_main_page_leads_to_the_others():
    assert re.findall(r"ktr-(\w+)\(1\)", shown("ktr")) == commands()
    assert len(list(PAGES.iterdir())) == len(commands()) + 1


@pytest.mark.parametrize("command", ["", *commands()])
def test_help_fits_80_columns(command):
    lines = ktr("help", *command.split()).out.splitlines()
    assert [line for line in lines if len(line) > 80] == []


def test_version_names_each_feature():
    name, features = ktr("--version").out.splitlines()
    assert re.fullmatch(r"ktr \d+\.\d+\.\d+", name)
    options = re.findall(r"option\('(\w+)', type: 'feature'",
                         (ROOT / "meson_options.txt").read_text())
    assert set(re.findall(r"[-+](\w+)", features)) == {"reader", *options} - {"man", "tests"}
