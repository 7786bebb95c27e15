"""Event text from libtraceevent's plugins, which a confined child runs."""
import os

import pytest

from support import datfile
from support.datfile import DatFile, Ping
from support.tools import ROOT, ktr, run

CALLS = '"%d|%5s|%lu|%c", twice(REC->value), parity(REC->value), REC->value + 1, 65'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    run("gcc", "-shared", "-fPIC", ROOT / "tests/workloads/text/plugin.c", "-o", folder / "ping.so")
    (folder / "ping.so").chmod(0o700)
    return folder


def report(trace, *words, plugins=None, role="handler"):
    """The text of each event, and the warnings."""
    chosen = {"TRACEEVENT_PLUGIN_DIR": str(plugins)} if plugins else {}
    result = ktr("report", trace, *words,
                 env={**os.environ, "HOME": "/nonexistent", "PING_PLUGIN": role, **chosen})
    return [line.split(" ping: ")[1] for line in result.out.splitlines()], result.err


def pings(path, words, **options):
    events = [Ping(1000 * (n + 1), 0, 7, n, word) for n, word in enumerate(words)]
    return DatFile(events, **options).write(path / "trace.dat")


def test_the_systems_plugins_supply_a_function(tmp_path):
    trace = pings(tmp_path, "ab", print='"op %lu%s.", REC->value, xen_hypercall_name(REC->value)')
    assert report(trace) == (["op 0(set_trap_table).", "op 1(mmu_update)."], "")
    assert report(trace, "-N")[0] == ["op 0xen_hypercall_name(0).", "op 1xen_hypercall_name(1)."]


def test_the_systems_handlers_only_fill_gaps(tmp_path, monkeypatch):
    """The kmem plugin puts the caller before the usual text."""
    monkeypatch.setattr(datfile, "PING",
                        datfile.PING.replace("ping", "kfree").replace("value", "call_site"))
    for last, expected in (("1", "a 1"), ("unknown", "(first+0x10) a ?")):
        trace = DatFile([Ping(1000, 0, 7, 0x1010, "a")], system="kmem",
                        kallsyms="1000 T first\n1100 T second\n",
                        print=f'"%s %d", __get_str(word), {last}').write(tmp_path / "trace.dat")
        assert ktr("report", trace).out.endswith(f" kfree: {expected}\n")


def test_no_plugin_guesses_at_a_constant(tmp_path, folder):
    """libtraceevent has a jiffies_to_msecs() that does not know HZ, and takes any name for 0."""
    trace = pings(tmp_path, "ab", print='"%u %d %d", jiffies_to_msecs(REC->value), '
                                        'twice(REC->value + SOME_NAME), twice(REC->value)')
    assert report(trace, plugins=folder, role="functions")[0][1] == "jiffies_to_msecs(1) twice(?) 2"


@pytest.mark.parametrize("order, long", [("little", 8), ("big", 4)])
def test_a_users_functions_fill_in_only_their_values(tmp_path, folder, order, long):
    trace = pings(tmp_path, "abc", print=CALLS, order=order, long=long)
    assert report(trace, plugins=folder, role="functions") \
        == (["0| even|1|A", "2|  odd|2|A", "4| even|3|A"], "")


def test_a_users_handler_replaces_the_text(tmp_path, folder):
    trace = pings(tmp_path, ["a", "more", "refuse", "rights"])
    assert report(trace, plugins=folder) == (
        ["ping 1 of 0;", "ping 2 of 1;value=1 word=more", "value=2 word=refuse", "open=-1"], "")
    assert report(trace, "-N", plugins=folder)[0][0] == "value=0 word=a"
    assert report(trace, "-R", plugins=folder)[0][0] == "value=0 word=a"


def test_plugins_in_the_home_folder_can_look_names_up(tmp_path, folder):
    (tmp_path / ".local/lib/traceevent").mkdir(parents=True)
    (tmp_path / ".local/lib/traceevent/plugins").symlink_to(folder)
    trace = DatFile([Ping(1000, 1, 7, 0x1010, "names")],
                    kallsyms="1000 T first\n1100 T second\n").write(tmp_path / "trace.dat")
    out = ktr("report", trace,
              env={**os.environ, "HOME": str(tmp_path), "PING_PLUGIN": "handler"}).out
    assert out.endswith("ping: task7 in first on 1\n")


def test_a_handler_sees_a_long_listing_in_order_at_scale(tmp_path, folder):
    texts, warnings = report(pings(tmp_path, "a" * 10000), plugins=folder)
    assert texts == [f"ping {n + 1} of {n};" for n in range(10000)] and not warnings


def test_a_crash_costs_only_that_events_text(tmp_path, folder):
    texts, warnings = report(pings(tmp_path, ["a", "crash", "b", "crash", "c"]), plugins=folder)
    assert texts == ["ping 1 of 0;", "value=1 word=crash", "ping 1 of 2;", "value=3 word=crash",
                     "ping 1 of 4;"]
    assert warnings.count("failed on test:ping") == 1


def test_a_format_that_crashes_the_library(tmp_path, folder):
    """Release 1.7 divides by zero, as it prints and as it parses. Later ones may not."""
    trace = pings(tmp_path, "abc", print='"%s %d", __get_str(word), 12 / twice(REC->value)')
    texts, _ = report(trace, plugins=folder, role="functions")
    assert texts[0].startswith("a ") and texts[1:] == ["b 6", "c 3"]
    trace = pings(tmp_path, "ab", print='"%s %s", __get_str(word), '
                                        '__print_symbolic(twice(REC->value), {6 / 0, "x"})')
    assert [text[0] for text in report(trace, plugins=folder, role="functions")[0]] == ["a", "b"]


def test_a_kind_that_hangs_is_given_up(tmp_path, folder):
    texts, warnings = report(pings(tmp_path, ["a", "hang", "hang", "b"]), plugins=folder)
    assert texts == ["ping 1 of 0;", "value=1 word=hang", "value=2 word=hang", "value=3 word=b"]
    assert "did not finish" in warnings and "asked no more about test:ping" in warnings


def test_a_broken_plugin_spares_the_others(tmp_path, folder):
    trace = pings(tmp_path, "a", print='"%s", xen_hypercall_name(REC->value)')
    texts, warnings = report(trace, plugins=folder, role="crash")
    assert texts == ["(set_trap_table)"] and f"cannot load the plugin {folder}/ping.so" in warnings
    (tmp_path / "junk.so").write_text("junk")
    texts, warnings = report(trace, plugins=tmp_path)
    assert texts == ["(set_trap_table)"] and "cannot load the plugin" in warnings


@pytest.mark.skipif(os.geteuid() != 0, reason="the rule is for root")
@pytest.mark.parametrize("opened", ["plugins", "plugins/ping.so"])
def test_root_loads_no_plugin_that_others_can_change(tmp_path, folder, opened):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/ping.so").write_bytes((folder / "ping.so").read_bytes())
    (tmp_path / opened).chmod(0o777)
    texts, warnings = report(pings(tmp_path, "a"), plugins=tmp_path / "plugins")
    assert texts == ["value=0 word=a"] and "others than root can change" in warnings
