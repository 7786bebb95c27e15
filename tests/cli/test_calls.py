"""--functions, --graph and --hist call, on calls whose times are known."""
import pytest

from support.story import EVENTS, PREEMPTED, SLEEPING, START, keyed


def functions(story, *words, columns="count total_ns self_ns"):
    return keyed(story.tables("--functions", *words)["functions"], "name", columns)


def drawn(story, *words):
    """The (duration, text) of each line of the graph."""
    lines = story.report("--graph", *words).out.splitlines()[1:]
    return [(left.split()[-2] if left.endswith("us") else "", right)
            for left, _, right in (line.partition(" | ") for line in lines) if right]


def tell_tree(story, **how):
    story.add(0, 1, "ask", id=1)
    story.call("top", 100, 10100, **how)
    story.call("middle", 1000, 5000, 1, **how)
    story.call("leaf", 2000, 2500, 2, **how)
    story.call("leaf", 6000, 7500, 1, **how)


@pytest.mark.parametrize("layout", [{}, dict(long=4), dict(order="big"), dict(version=6)], ids=str)
@pytest.mark.parametrize("has_entry", [True, False], ids=["graph", "threshold"])
def test_total_and_self_time(story, layout, has_entry):
    vars(story).update(layout)
    tell_tree(story, has_entry=has_entry)
    assert functions(story, columns="count total_ns self_ns min_ns max_ns max_at_ns unpaired") == {
        "top": (1, 10000, 4500, 10000, 10000, START + 100, 0),
        "middle": (1, 4000, 3500, 4000, 4000, START + 1000, 0),
        "leaf": (2, 2000, 2000, 500, 1500, START + 6000, 0)}


def test_graph_has_other_events_in_place(story):
    tell_tree(story)
    story.add(3000, 1, "ask", id=2)
    assert drawn(story) == [
        ("", "/* ask: id=1 */"), ("", "top() {"), ("", "  middle() {"), ("0.500", "    leaf();"),
        ("", "    /* ask: id=2 */"), ("4.000", "  }"), ("1.500", "  leaf();"), ("10.000", "}")]


def test_graph_has_arguments_and_results_where_the_kernel_records_them(story, monkeypatch):
    for end, field in (("entry", "args args"), ("exit", "ulong retval")):
        name = f"ftrace:funcgraph_{end}"
        monkeypatch.setitem(EVENTS, name, f"{EVENTS[name]}, {field}")
    story.call("f", 0, 100)
    story.pings[0].values["args"], story.pings[1].values["retval"] = [3, 1 << 40], -2
    [(_, text)] = drawn(story)
    assert text.startswith("f(3, 0x10000000000, 0") and "= -2" in text


def test_graph_keeps_each_thread_in_one_piece(story):
    for pid in (1, 2):
        story.call("top", pid, 1000 + pid, pid=pid, cpu=pid)
        story.call("leaf", 100 + pid, 200 + pid, 1, pid=pid, cpu=pid)
    assert [text for _, text in drawn(story)] == ["top() {", "  leaf();", "}"] * 2


@pytest.mark.parametrize("words, expected", [
    ("--min 1us", [("top", 0, 10000), ("middle", 1, 4000), ("leaf", 1, 1500)]),
    ("--depth 1", [("top", 0, 10000)]),
    ("--root middle", [("middle", 0, 4000), ("leaf", 1, 500)]),
    ("--root l* --depth 1 --min 1us", [("leaf", 0, 1500)]),
    ("--pid 2", []),
])
def test_graph_and_functions_narrow_alike(story, words, expected):
    tell_tree(story)
    found = story.tables("--graph", "--functions", *words.split())
    assert [(call["name"], call["depth"], call["duration_ns"]) for call in found["calls"]] == \
        expected
    assert keyed(found["functions"], "name", "total_ns") == {name: ns for name, _, ns in expected}


def tell_recursion(story, names, **how):
    """Each call lasts 200 less than the one around it, from 1000."""
    story.add(0, 1, "ask")
    for depth, name in enumerate(names):
        story.call(name, 100 + 100 * depth, 1100 - 100 * depth, depth, **how)


@pytest.mark.parametrize("has_entry", [True, False], ids=["graph", "threshold"])
@pytest.mark.parametrize("names, words, expected", [
    ("fffff", "", {"f": (5, 1000, 1000)}),
    ("fgfgf", "", {"f": (3, 1000, 600), "g": (2, 800, 400)}),
    ("fffff", "--min 700ns", {"f": (2, 1000, 400)}),
    ("fffff", "--depth 2", {"f": (2, 1000, 400)}),
    ("fffff", "--to +250ns", {"f": (2, 1000, 400)}),
    ("fffff", "--from +250ns", {"f": (3, 600, 600)}),
])
def test_recursion_counts_once(story, names, words, expected, has_entry):
    tell_recursion(story, names, has_entry=has_entry)
    assert functions(story, *words.split()) == expected
    assert story.spans("call:f", *words.split()) == {"f": (*expected["f"][:2], 0)}


def test_recursion_within_a_call_that_never_ends(story):
    story.call("f", 0, None, has_exit=False)
    story.call("f", 100, 900, 1)
    story.call("f", 200, 300, 2)
    assert story.spans("call") == {"f": (2, 800, 1)}


def test_calls_cut_by_the_ends_of_the_trace(story):
    story.call("early", -5000, 1000, has_entry=False)
    story.call("whole", 0, 400, 1)
    story.call("late", 2000, None, has_exit=False)
    assert story.spans("call") == {"whole": (1, 400, 0), "early": (0, 0, 1), "late": (0, 0, 1)}
    assert drawn(story) == [("0.400", "  whole();"), ("", "} /* early: incomplete */"),
                            ("", "late(); /* incomplete */")]
    assert "Left out: 2 calls" in story.tables("--functions")["notes"]


def test_idle_tasks_are_apart_by_cpu(story):
    story.call("idle", 0, 1000, pid=0, cpu=0)
    story.call("idle", 300, 1700, pid=0, cpu=1)
    assert keyed(story.tables("--functions", "--by", "cpu")["functions"], "cpu",
                 "count total_ns unpaired") == {0: (1, 1000, 0), 1: (1, 1400, 0)}


def test_call_follows_its_thread_to_another_cpu(story):
    story.call("f", 0, 1000, has_exit=False, cpu=0)
    story.call("f", 0, 1000, has_entry=False, cpu=1)
    assert story.spans("call") == {"f": (1, 1000, 0)}


def test_loss_resets_the_open_calls(story):
    story.call("read", 0, None, has_exit=False)
    story.lose_before(5000)
    story.call("copy", 5000, 5100, 1)
    story.call("write", 4000, 6000, has_entry=False)
    story.call("read", 7000, 7300)
    assert story.spans("call") == {"read": (1, 300, 1), "copy": (1, 100, 0), "write": (0, 0, 1)}
    assert story.spans("call", "--root", "read") == {"read": (1, 300, 1)}
    assert "lost" in story.report("--graph").out.lower()


def test_threshold_calls_keep_no_children_from_before_a_loss(story):
    story.add(0, 1, "ask")
    story.call("child", 100, 600, 1, has_entry=False)
    story.lose_before(2000)
    story.add(2000, 1, "ask")
    story.call("parent", 3000, 4000, has_entry=False)
    assert functions(story)["parent"] == (1, 1000, 1000)


def test_no_duration_exceeds_the_trace(story):
    story.add(0, 1, "funcgraph_entry", func=story.address("f"))
    story.add(1000, 1, "funcgraph_exit", func=story.address("f"), calltime=0, rettime=10**15)
    story.add(2000, 1, "funcgraph_exit", func=story.address("f"), calltime=9, rettime=5)
    assert story.spans("call") == {"f": (0, 0, 2)}


def test_namesakes_and_objects(story):
    story.call("init", 0, 100)
    story.call("init [ext4]", 200, 500)
    story.call("other [ext4]", 600, 1000)
    assert keyed(story.tables("--functions")["functions"], "name object", "total_ns") == {
        ("init", "[kernel]"): 100, ("init", "[ext4]"): 300, ("other", "[ext4]"): 400}
    assert keyed(story.tables("--hist", "call:init", "--by", "object")["spans"], "object",
                 "total_ns") == {"[kernel]": 100, "[ext4]": 300}


def test_function_tracer_gives_hits_and_callers(story):
    for ts, caller in enumerate("aab"):
        story.add(ts, 1, "function", ip=story.address("f"), parent_ip=story.address(caller) + 9)
    story.add(9, 1, "func_repeats", ip=story.address("f"), parent_ip=story.address("b") + 9,
              count=4)
    found = story.tables("--functions")
    assert keyed(found["functions"], "name", "count total_ns caller") == {"f": (7, None, "b")}
    assert keyed(found["function_callers"], "caller", "count") == {"a": 2, "b": 5}


def test_time_splits_into_running_interrupts_waiting_and_sleep(story):
    story.call("f", 0, 50)
    story.call("f", 100, 10100)
    story.add(200, 1, "softirq_entry", vec=1)
    story.add(300, 1, "irq_handler_entry", irq=9, name="nested")
    story.add(400, 1, "irq_handler_exit", irq=9)
    story.add(900, 1, "softirq_exit", vec=1)
    story.call("f", 950, 9000, 1)
    story.switch(1000, 1, SLEEPING, 2)
    story.wake(4000, 2, 1)
    story.switch(4500, 2, SLEEPING, 1)
    story.switch(6000, 1, PREEMPTED, 3)
    story.switch(7000, 3, SLEEPING, 1)
    assert functions(story, columns="total_ns running_ns irq_ns runqueue_ns sleeping_ns") == \
        {"f": (10050, 4850, 700, 1500, 3000)}


def test_split_is_null_without_switches(story):
    tell_tree(story)
    assert set(functions(story, columns="running_ns sleeping_ns").values()) == {(None, None)}


@pytest.mark.parametrize("before", ["asleep", "woken"])
def test_a_lost_switch_in_adds_no_wait_to_a_later_call(story, before):
    story.switch(0, 1 if before == "asleep" else 3, SLEEPING, 0)
    if before == "woken":
        story.wake(10, 0, 1)
    story.lose_before(5000)
    story.call("f", 5000, 6000)
    story.switch(5300, 1, PREEMPTED, 2)
    story.switch(5400, 2, SLEEPING, 1)
    assert keyed(story.tables("--functions")["functions"], "name",
                 "running_ns runqueue_ns sleeping_ns") == {"f": (900, 100, 0)}
