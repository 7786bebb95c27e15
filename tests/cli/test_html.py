"""The HTML report, used in headless Chromium and Firefox as a reader would."""
import json
import lzma
import os
import re
import shlex

import pytest

from support.browser import Browser
from support.firefox import Firefox
from support.story import DISK, HARDIRQ, PREEMPTED, SLEEPING
from support.tools import FIXTURES, KTR, ktr, run, tables

HOSTILE = FIXTURES / "hostile/names.ktr"
US, MS = 1000, 1000_000


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


def showing(browser, folder):
    def export_and_open(trace, *words, page="", dark=False, width=1280, **options):
        ktr("export", trace, "-o", folder / "report.html", *words, **options)
        browser.open(folder / "report.html", width, fragment="#" + page, dark=dark)
        return browser

    return export_and_open


@pytest.fixture
def show(chromium, tmp_path):
    yield showing(chromium, tmp_path)
    assert not chromium.errors
    assert all(url.endswith("report.html") for url in chromium.requests)


@pytest.fixture(scope="module")
def firefox():
    with Firefox() as browser:
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def show_in_each(request, tmp_path):
    browser = request.getfixturevalue(request.param)
    yield showing(browser, tmp_path)
    assert not browser.errors


def rows(browser, selector):
    return browser.run(f"[...document.querySelectorAll({json.dumps(selector + ' tr')})]"
                       ".map(row => [...row.cells].map(cell => cell.textContent))")


def facts(browser):
    return dict(rows(browser, ".slice .facts"))


def run_shown(browser, selector):
    """Runs the command that the page offers there."""
    return ktr(*shlex.split(browser.texts(selector + " code")[0])[1:]).out


def box(browser, selector):
    return browser.run(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")


def tooltip_at(browser, x, y):
    browser.hover(x, y)
    return browser.texts(".tooltip > *")


def in_timeline(browser, share, y):
    """The point at a share of the time in view, and so far below the top of the rows."""
    canvas = box(browser, ".rows canvas")
    return canvas["x"] + 210 + share * (canvas["width"] - 210), canvas["y"] + y


def data_of(path):
    return json.loads(re.search('type="application/json">(.*?)</script>', path.read_text())[1])


def tell_calls(story):
    """main calls even, which calls odd, which calls even; then main calls leaf twice."""
    story.call("main", 0, 100 * MS)
    story.call("even", 10 * MS, 70 * MS, depth=1)
    story.call("odd", 20 * MS, 60 * MS, depth=2)
    story.call("even", 30 * MS, 55 * MS, depth=3)
    story.call("leaf", 40 * MS, 45 * MS, depth=4)
    story.call("leaf", 71 * MS, 72 * MS, depth=1)
    story.call("leaf", 80 * MS, 89 * MS, depth=1)
    return story.saved()


def test_tables_sort_and_histograms_count(story, show):
    browser = show(tell_calls(story))
    assert browser.texts(".tile")[:3] == ["Duration100 ms", "Events14", "Lostnone"]
    assert not browser.texts(".warnings")
    browser.click("nav a", "Calls")

    def names():
        return [row[0] for row in rows(browser, "[data-table=functions] tbody")]

    assert names() == ["main", "even", "odd", "leaf"]
    browser.click("[data-table=functions] th button", "FUNCTION")
    assert names() == ["even", "leaf", "main", "odd"]
    browser.click("[data-table=functions] th button", "MIN")
    assert names() == ["main", "odd", "even", "leaf"]
    browser.click("[data-table=functions] th button", "MIN")
    assert names() == ["leaf", "even", "odd", "main"]
    browser.click("nav a", "Histograms")
    assert browser.texts(".grid h2") == ["main", "even", "odd", "leaf"]
    assert [(row[0], row[-1]) for row in rows(browser, ".grid .card:last-child")] == [
        ("524 µs", "1"), ("1.05 ms", ""), ("2.10 ms", ""), ("4.19 ms", "1"), ("8.39 ms", "1")]


def test_flame_graph_zooms_searches_and_leads_to_callers(story, show):
    browser = show(tell_calls(story), page="flame")
    flame = box(browser, ".flame")

    def at(share, depth):
        return flame["x"] + share * flame["width"], flame["y"] + 19 * depth + 9

    assert tooltip_at(browser, *at(0.65, 3))[:2] == ["leaf  [kernel]", "Total 10.0 ms (10.0%)"]
    assert tooltip_at(browser, *at(0.9, 3)) == []
    browser.click_at(*at(0.3, 3))
    assert tooltip_at(browser, *at(0.9, 3))[:2] == ["even  [kernel]", "Total 60.0 ms (60.0%)"]
    assert browser.texts(".function h2") == ["even"]
    assert rows(browser, ".callers") == [["60.0 ms", "100.0%", "main"]]
    assert rows(browser, ".callees") == [
        ["40.0 ms", "66.7%", "[self]"], ["15.0 ms", "25.0%", "odd"], ["5.00 ms", "8.3%", "leaf"]]
    browser.click(".callees a", "leaf")
    assert rows(browser, ".callers") == [["10.0 ms", "66.7%", "main"], ["5.00 ms", "33.3%", "even"]]
    browser.click("[placeholder=Search]")
    browser.type("EVEN")
    assert browser.texts(".matched") == ["60.0% matches"]


def test_weights_switch_and_agree_with_the_callers_view(show, tmp_path):
    browser = show(HOSTILE, page="flame")
    assert browser.texts("main .choices a") == [
        "CPU time", "Time in calls", "Wall-clock time", "Time off the CPU",
        "Time off the CPU, with wakers", "Time waiting for locks"]
    browser.click("main .choices a", "Time in calls")
    assert sorted(text for text in browser.texts("[data-table=profile] a") if "twin" in text) == [
        "f_twin (left.c:1)", "f_twin (right.c:1)"]
    browser.click("[data-table=profile] a", "right.c")
    assert "4 calls" in browser.texts(".function .figures span")
    browser.click("nav a", "Histograms")
    browser.click("main .choices a", "Calls")
    assert {"f_twin · ./left.c:1", "f_twin · ./right.c:1"} < set(browser.texts(".grid h2"))

    data = data_of(tmp_path / "report.html")
    wall = data["profiles"][2]
    labels = [data["names"][function[0]] for function in wall["functions"]] + ["[outermost]"]
    report = tables(HOSTILE, "--weight", "wall", "--callers", "*")
    for side in "callers", "callees":
        assert {(labels[of], labels[other]): weight for of, other, weight in wall[side]} == {
            (row["function"], row["label"]): row["total_ns"] for row in report[side]
            if row["label"] != "[self]" and row["total_ns"]}


def tell_slow_wakeup(story):
    story.names.update({1: "player", 2: "hog"})
    story.switch(0, 0, 0, 1)
    story.switch(10 * MS, 1, SLEEPING, 2)
    story.wake(40 * MS, 2, 1)
    story.switch(80 * MS, 2, PREEMPTED, 1)
    story.switch(100 * MS, 1, SLEEPING, 2)
    return story.saved()


def test_timeline_shows_who_ran_and_zooms(story, show):
    browser = show(tell_slow_wakeup(story), page="timeline")
    assert tooltip_at(browser, *in_timeline(browser, 0.5, 14)) == ["hog-2", "70.0 ms from 1.010000"]
    browser.click("[type=search]")
    browser.type("player")
    assert tooltip_at(browser, *in_timeline(browser, 0.2, 14)) == [
        "Sleeping (S)", "30.0 ms from 1.010000", "Woken by hog-2"]
    browser.click("button.in")
    assert browser.texts(".range") == ["50.0 ms shown"]
    assert tooltip_at(browser, *in_timeline(browser, 0.9, 14))[0] == "Runnable"
    browser.wheel(*in_timeline(browser, 0, 14), -200, held="Control")
    browser.wait_for("document.querySelector('.range').textContent === '18.4 ms shown'")
    browser.click("button", "Reset zoom")
    browser.drag(in_timeline(browser, 0.8, -40), in_timeline(browser, 0.9, -40))
    assert browser.texts(".range") == ["10.0 ms shown"]
    assert tooltip_at(browser, *in_timeline(browser, 0.5, 14)) == [
        "Running", "20.0 ms from 1.080000", "On CPU 0"]


def test_the_worst_case_is_explained_as_by_why(story, show):
    trace = tell_slow_wakeup(story)
    why = json.loads(ktr("why", "wakeup", trace, "--format", "json").out)["tables"]
    browser = show(trace)
    assert rows(browser, ".facts")[0] == ["Wakeup latency", why["span"][0]["summary"]]
    browser.click("nav a", "Why")
    causes = rows(browser, "[data-table=causes] tbody")
    assert causes[0][:2] == ["40.0 ms", "100.0%"] and "hog-2" in str(causes)
    browser.click("a", "Show in the timeline")
    assert browser.texts(".range") == ["60.0 ms shown"]
    assert browser.texts(".slice h2")[0] == "Runnable"
    assert facts(browser)["Why"] == why["span"][0]["summary"]
    assert rows(browser, ".slice [data-table=causes] tbody") == causes


def test_both_themes_reach_the_pictures(story, show):
    def looks():
        return browser.run("""[getComputedStyle(document.body).backgroundColor,
            document.querySelector(".rows canvas").toDataURL()]""")

    browser = show(tell_slow_wakeup(story), page="timeline", dark=True)
    dark = looks()
    browser.click("button.theme")
    light = looks()
    assert int(re.search(r"\d+", dark[0])[0]) < 50 and int(re.search(r"\d+", light[0])[0]) > 200
    assert dark[1] != light[1]


def test_losses_and_damage_are_on_every_page(story, show, tmp_path):
    story.lose_before(80 * MS)
    browser = show(tell_slow_wakeup(story), page="timeline")
    assert browser.texts(".warnings p")[0].startswith("Lost while recording: ")
    assert tooltip_at(browser, *in_timeline(browser, 0.6, 33))[:2] == [
        "Lost events", "40.0 ms from 1.040000"]
    assert "Left blank" in browser.texts(".notes")[0]
    (tmp_path / "cut.ktr").write_bytes(HOSTILE.read_bytes()[:-9000])
    browser = show(tmp_path / "cut.ktr", page="events", status=3)
    assert browser.texts(".warnings p")[0].startswith("The file is incomplete: ")


@pytest.mark.parametrize("name", ["dat/v7-lost.dat", "text/counter.dat", "text/function.txt",
                                  "text/graph-noduration.txt", "text/events.txt"])
def test_every_page_of_other_traces_opens(name, show):
    browser = show("-", stdin=lzma.decompress((FIXTURES / f"{name}.xz").read_bytes()))
    for text in browser.visit_all("nav a", "main .choices a"):
        assert not re.search(r"NaN|undefined|Infinity|\[object", text)


def test_system_calls_alone_give_no_histogram_of_files(story, tmp_path):
    story.add(10, 1, "sys_enter_openat")
    story.add(20, 1, "sys_exit_openat", ret=3)
    assert list(story.spans("file")) == ["[unknown]"]
    ktr("export", story.saved(), "-o", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "Spans of syscall" in page and "Spans of file" not in page


def test_an_empty_selection_gives_a_page(story, show):
    assert show(tell_calls(story), "--pid", 99).texts("nav a") == ["Summary", "Events"]


def test_a_long_trace_is_summed_up_and_its_outlier_stays_exact(show, tmp_path):
    count, odd_one = 300_000, 123_456

    def line(us, text):
        return f" a-1 [000] .... {1 + us // MS}.{us % MS:06}: tracing_mark_write: {text}\n"

    (tmp_path / "long.txt").write_text("".join(
        line(10 * i + 900 * (i > odd_one), "B|1|slow" if i == odd_one else "B|1|quick")
        + line(10 * i + 900 * (i >= odd_one) + 4, "E") for i in range(count)))
    browser = show(tmp_path / "long.txt", page="timeline")
    [[lane]] = [track["lanes"] for track in data_of(tmp_path / "report.html")["timeline"]["tracks"]]
    assert len(lane) <= 200_000
    assert sum(segment[3] if segment[3:] else 1 for segment in lane) == count
    busy = sum(segment[1] * (segment[4] / 1000 if segment[3:] else 1) for segment in lane)
    assert busy == pytest.approx((4 * count + 900) * US, rel=0.002)
    assert tooltip_at(browser, *in_timeline(browser, 0.9, 14))[0].endswith("summed up")
    browser.click("nav a", "Histograms")
    browser.click("[data-table^=worst] tbody a")
    assert tooltip_at(browser, *in_timeline(browser, 0.5, 14)) == ["slow", "904 µs from 2.234560"]
    assert browser.texts(".timeline code")[0].startswith("--from 2.234")
    assert browser.texts(".slice h2")[0] == "slow"
    browser.press("Escape", "[", "]")
    assert [row[1:4] for row in rows(browser, "[data-table=slices] tbody")][0] == [
        "slow", "1", "904 µs"]
    assert "summed up here" in browser.texts(".panel footer")[0]
    browser.open(tmp_path / "report.html", fragment=f"#histograms?range={1000 * MS}_{2000 * MS}")
    assert rows(browser, "[data-table=longest_mark] tbody")[0][0] == "904 µs"
    assert not browser.texts("[data-table=selected_mark]")
    assert "has summed up" in browser.texts(".selected footer")[-1]


def test_names_that_swell_when_escaped_keep_the_file_under_20_mb(tmp_path):
    count = 100_000
    (tmp_path / "marks.txt").write_text("".join(
        f" a-1 [000] .... 1.{2 * i + end:06}: tracing_mark_write: {text}\n"
        for i in range(count) for end, text in enumerate([f"B|1|{'<' * 100}{i}", "E"])))
    ktr("export", tmp_path / "marks.txt", "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 20e6
    data = data_of(tmp_path / "report.html")
    [[lane]] = [track["lanes"] for track in data["timeline"]["tracks"]]
    assert len(lane) == count and data["names"][lane[0][2]] == "<" * 100 + "0"


def tell_relay(story):
    """An interrupt wakes the reader, which wakes the writer. Each sleeps where its name says."""
    story.names.update({1: "reader", 2: "writer"})
    story.switch(0, 0, 0, 1)
    story.switch(0, 0, 0, 2, cpu=1)
    for at, pid, state, place in (10, 1, DISK, "await_disk"), (20, 2, SLEEPING, "await_pipe"):
        story.switch(at * MS, pid, state, 0, cpu=pid - 1)
        story.stack(at * MS + 1, pid, "sched_switch", [place, "main"])
    story.add(39 * MS, 0, "irq_handler_entry", irq=5, name="disk", common_flags=HARDIRQ)
    story.wake(40 * MS, 0, 1, common_flags=HARDIRQ)
    story.add(41 * MS, 0, "irq_handler_exit", irq=5, common_flags=HARDIRQ)
    story.switch(45 * MS, 0, 0, 1)
    story.add(50 * MS, 1, "sys_enter_write")
    story.wake(60 * MS, 1, 2)
    story.add(65 * MS, 1, "sys_exit_write", ret=77)
    story.switch(70 * MS, 0, 0, 2, cpu=1)
    story.switch(100 * MS, 1, SLEEPING, 0)
    story.switch(100 * MS, 2, SLEEPING, 0, cpu=1)
    return story.saved()


def test_a_slice_has_details_and_leads_to_its_waker(story, show_in_each):
    browser = show_in_each(tell_relay(story), page="timeline?tracks=writer")
    browser.click_at(*in_timeline(browser, 0.3, 14))
    assert facts(browser).items() >= {
        "Start": "1.020000", "Duration": "40.0 ms", "Thread": "writer-2",
        "Woken by": "reader-1 at 1.060000, and ran 10.0 ms later"}.items()
    assert browser.texts(".stack li") == ["await_pipe", "main"]
    assert "40.0 ms" in run_shown(browser, ".slice")
    browser.click(".slice a", "reader-1")
    assert facts(browser).items() >= {
        "Start": "1.045000", "Thread": "reader-1", "On": "CPU 0", "Woke": "writer-2 "}.items()
    browser.click(".slice a", "disk")
    assert browser.texts(".slice h2")[0] == "disk" and facts(browser)["Duration"] == "2.00 ms"
    browser.back()
    browser.back()
    assert facts(browser)["Thread"] == "writer-2"


def test_a_drag_measures_and_selects(story, show_in_each):
    browser = show_in_each(tell_relay(story), page="timeline?tracks=writer")
    # A drag keeps to the ends of slices that it comes close to.
    browser.drag(in_timeline(browser, 0.202, 14), in_timeline(browser, 0.698, 14))
    assert browser.texts(".chip span") == ["50.0 ms, 1.020000 to 1.070000", "writer-2"]
    assert browser.texts(".panel h2") == ["Time off the CPU of the selection: 50.0 ms"]
    browser.click(".panel .choices a", "Threads")
    browser.click(".remove.threads")
    assert rows(browser, "[data-table=threads] tbody") == [
        ["1", "reader", "25.0 ms", "5.00 ms", "20.0 ms"],
        ["2", "writer", "0", "10.0 ms", "40.0 ms"]]
    browser.click(".panel .choices a", "Slices")
    assert [row[:4] for row in rows(browser, "[data-table=slices] tbody")] == [
        ["syscalls", "write", "1", "15.0 ms"], ["interrupts", "disk", "1", "2.00 ms"]]
    browser.click("nav a", "Flame graph")
    assert {row[4]: row[2] for row in rows(browser, "[data-table=profile] tbody")} == {
        "await_pipe": "50.0 ms", "await_disk": "25.0 ms", "main": "75.0 ms",
        "[waiting for a CPU]": "15.0 ms"}
    browser.click("nav a", "Scheduler")
    assert "25.0 ms" in run_shown(browser, ".whole")
    browser.click("[data-table=tasks] a", "reader")
    browser.click("nav a", "Scheduler")
    assert [row[1] for row in rows(browser, "[data-table=tasks] tbody")] == ["reader"]


def test_the_address_restores_the_view(story, show_in_each, tmp_path):
    def looks():
        return browser.run("""[document.querySelector(".frame").textContent,
            document.querySelector("input").value, document.documentElement.dataset.theme,
            document.querySelector("main canvas:not(.axis)").toDataURL()]""")

    browser = show_in_each(tell_relay(story), page="timeline")
    first = looks()
    browser.click("button.theme")
    browser.click("[type=search]")
    browser.type("read")
    browser.click("button.in")
    zoomed = looks()
    browser.press("w", "w", "d")
    browser.wait_for("!document.body.querySelector('.range').textContent.startsWith('50')")
    browser.back()
    assert looks() == zoomed != first
    for _ in range(3):
        browser.back()
    assert looks() == first
    browser.click("button.theme")
    browser.click_at(*in_timeline(browser, 0.05, 14))
    timeline, link = looks(), browser.run("location.hash")
    browser.click("nav a", "Flame graph")
    browser.click(".flame")
    browser.click("[placeholder=Search]")
    browser.type("pipe")
    browser.click("[data-table=profile] th button", "FUNCTION")
    for fragment, expected in (browser.run("location.hash"), looks()), (link, timeline):
        browser.open(tmp_path / "report.html", fragment=fragment)
        assert looks() == expected and expected[2] == "dark"


def test_an_address_of_nonsense_still_gives_the_page(story, show, tmp_path):
    browser = show(tell_relay(story))
    keys = "view range row span threads fold y zoom function weight sched.tasks.sort spans".split()
    for tab, value in [("timeline", "9e99_-5_7"), ("timeline", "0_0_99999"), ("flame", "99999_1"),
                       ("sched", "constructor"), ("__proto__", "%")]:
        query = "&".join(f"{key}={value}" for key in keys)
        browser.open(tmp_path / "report.html", fragment=f"#{tab}?{query}")
        assert browser.texts("main h2") and not browser.errors


def test_the_keyboard_does_every_job(story, show_in_each):
    def tab_to(selector, text=""):
        for _ in range(40):
            browser.press("Tab")
            if browser.run(f"document.activeElement.matches('{selector}') && "
                           f"document.activeElement.textContent.includes('{text}')"):
                return
        pytest.fail(f"Tab does not reach {selector}")

    browser = show_in_each(tell_relay(story))
    tab_to("nav a", "Timeline")
    browser.press("Enter", "/", *"writer", "Enter", "ArrowDown", "ArrowRight", "ArrowRight")
    assert browser.texts(".slice h2")[0] == "Sleeping (S)"
    browser.press("f")
    assert browser.texts(".range") == ["60.0 ms shown"]
    browser.press("<")
    assert facts(browser)["Thread"] == "reader-1"
    browser.press(">", "m")
    assert browser.texts(".chip span") == ["30.0 ms, 1.070000 to 1.100000", "writer-2"]
    browser.press("Escape", "Enter")
    assert browser.texts(".chip span") == ["writer-2"]
    tab_to(".flames")
    browser.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    assert browser.texts(".panel footer")[0].startswith("await_pipe  [kernel] · Total 50.0 ms")

    browser = show_in_each(story.path, page="events")
    tab_to("th button", "EVENT")
    for order in "ascending", "descending":
        browser.press("Enter")
        assert browser.run("document.activeElement.parentNode.ariaSort") == order


def test_no_page_is_wider_than_a_narrow_window(show_in_each):
    browser = show_in_each(FIXTURES / "ktr/stacks.ktr", page="summary?range=1_900000000", width=500)
    for tab in "Summary", "Why", "Flame graph", "Timeline", "Locks", "Histograms":
        browser.click("nav a", tab)
        assert browser.run("""[...document.querySelectorAll("html, main, .card, .panel")]
            .filter(node => node.scrollWidth > node.clientWidth + 1)
            .map(node => node.textContent.slice(0, 40))""") == []


def test_a_time_leads_to_its_span_whatever_is_filtered(story, show):
    browser = show(tell_relay(story), page="irq?tracks=writer&fold=0")
    for tab, table, expected in [("Interrupts", "worst_irqs", ["disk", "1.039000"]),
                                 ("Off-CPU", "worst_sleeps", ["Sleeping (S)", "1.020000"]),
                                 ("Scheduler", "worst_delays", ["Runnable", "1.060000"])]:
        browser.click("nav a", tab)
        browser.click(f"[data-table={table}] tbody a", expected[1])
        assert [browser.texts(".slice h2")[0], facts(browser)["Start"]] == expected
        assert any(tooltip_at(browser, *in_timeline(browser, 0.5, y))[:1] == expected[:1]
                   for y in range(14, 170, 13))
    browser.click("nav a", "Histograms")
    browser.click("main .choices a", "System calls")
    browser.click("[data-table^=worst] tbody a")
    assert facts(browser).items() >= {"Result": "77", "Meanwhile": "15.0 ms running"}.items()


def test_the_axis_has_the_times_of_the_tables(story, show):
    story.mark(3 * MS + 77, 1, "B|1|a")
    story.mark(103 * MS, 1, "E")
    browser = show(story.saved(), page="timeline")
    assert browser.run("ticksOf({from: 0, to: 50e6, left: 0, width: 500})")[:2] == [
        {"x": 170, "text": "1.020000"}, {"x": 370, "text": "1.040000"}]


def test_a_task_is_found_as_it_is_printed(story, show):
    story.names.update({pid: "hackbench" for pid in range(200, 220)})
    story.switch(0, 0, 0, 200)
    for pid in range(200, 220):
        story.switch((pid - 199) * MS, pid, SLEEPING, pid + 1)
        story.stack((pid - 199) * MS + 1, pid, "sched_switch", ["nap"])
    browser = show(story.saved(), page="sched")
    browser.click("[data-table=tasks] input")
    browser.type("hackbench-205")
    assert [row[:2] for row in rows(browser, "[data-table=tasks] tbody")] == [["205", "hackbench"]]
    browser.click("nav a", "Flame graph")
    browser.click("[placeholder=Search]")
    browser.type("hackbench-205")
    assert browser.texts(".matched") == [f"{100 * 14 / sum(range(20)):.1f}% matches"]


def test_a_range_of_calls_has_their_own_time_within_it(story, show):
    browser = show(tell_calls(story), page=f"flame?range={42 * MS}_{85 * MS}")
    assert {row[4]: (row[0], row[2]) for row in rows(browser, "[data-table=profile] tbody")} == {
        "main": ("9.00 ms", "43.0 ms"), "even": ("20.0 ms", "28.0 ms"),
        "odd": ("5.00 ms", "18.0 ms"), "leaf": ("9.00 ms", "9.00 ms")}
    assert rows(browser, ".callees") == [
        ["20.0 ms", "71.4%", "[self]"], ["5.00 ms", "17.9%", "odd"], ["3.00 ms", "10.7%", "leaf"]]


@pytest.mark.parametrize("weight", ["cpu", "offcpu", "offwake", "wall", "locks"])
def test_dates_agree_with_a_report_of_that_selection(weight, tmp_path):
    trace = FIXTURES / "ktr/stacks.ktr"
    ktr("export", trace, "-o", tmp_path / "report.html")
    data = data_of(tmp_path / "report.html")
    profile = next(one for one in data["profiles"] if one["name"] == weight)
    pids = {track["task"]: track["pid"] for track in data["timeline"]["tracks"]}
    by_pid = dict.fromkeys((pids[date[1]] for date in profile["dates"]), 0)
    for _, task, _, _, amount, *_ in profile["dates"]:
        by_pid[pids[task]] += amount

    def folded(*words):
        lines = ktr("export", trace, "--format=folded", "-o-", "--weight", weight, *words).out
        return sum(int(line.split()[-1]) for line in lines.splitlines())

    assert by_pid == {pid: folded("--pid", pid) for pid in by_pid}
    if weight in ("cpu", "offcpu", "offwake"):
        low, high = 1000 * MS, 2700 * MS
        within = sum(amount * (max(0, min(high, start + length) - max(low, start)) / length
                               if length else low <= start <= high)
                     for _, _, start, length, amount, *_ in profile["dates"])
        assert within == pytest.approx(folded("--from", "+1s", "--to", "+2700ms"), abs=100)


@pytest.mark.parametrize("name, span", [
    ("uprobes", "call"), ("sched", "runqueue"), ("sched", "wakeup"), ("sched", "offcpu"),
    ("syscalls", "syscall"), ("stacks", "lock")])
def test_a_range_has_the_spans_of_its_command(name, span, show, tmp_path):
    trace = FIXTURES / f"ktr/{name}.ktr"
    ktr("export", trace, "-o", tmp_path / "whole.html")
    origin = data_of(tmp_path / "whole.html")["trace"]["start_ns"]
    whole = tables(trace, "--hist", span)
    low, *_, high = sorted(row["start_ns"] - origin for row in whole["worst"])[1:-1]
    browser = show(trace, page=f"histograms?spans={span}&range={low}_{high}")
    words = shlex.split(browser.texts(".whole code")[0])[2:]
    words += ["--by", "pid"] if name == "sched" else []
    report = [row for row in tables(*words)["spans"] if row["count"]]
    figures = browser.run("""(spans => [...new Set(spans.map(nameOfSpan))].map(name =>
        figuresOf(spans.filter(span => nameOfSpan(span) === name))))(spansWithin(asked("spans"),
        data.timeline.tracks.filter(track => isTrackOf(asked("spans"), track)),
        chosenSelection()).spots)""")
    assert sorted([*row[:3], row[-1]] for row in figures) == sorted(
        [row[key] for key in ("count", "total_ns", "min_ns", "max_ns")] for row in report)
    assert 0 < sum(row[0] for row in figures) < sum(row["count"] for row in whole["spans"])


def test_an_analysis_shows_the_selection_above_the_whole_trace(story, show):
    browser = show(tell_calls(story), page=f"functions?range={5 * MS}_{75 * MS}")
    assert [row[:4] + row[-1:] for row in rows(browser, "[data-table=selected_call] tbody")] == [
        ["even", "2", "60.0 ms", "25.0 ms", "60.0 ms"], ["odd", "1"] + ["40.0 ms"] * 3,
        ["leaf", "2", "6.00 ms", "1.00 ms", "5.00 ms"]]
    assert "function_graph" in browser.texts(".selected footer")[0]
    assert browser.texts("[data-table=functions] h2")[0].startswith("Whole trace: ")
    browser.click("[data-table=longest_call] tbody a", "1.071000")
    assert facts(browser)["Duration"] == "1.00 ms"


def test_offered_commands_keep_what_the_export_selected(story, show):
    story.names.update({1: "it's\n\\x85\x85", 2: "other"})
    story.switch(0, 0, 0, 1)
    story.call("mine", 1, MS)
    story.call("mine", 2 * MS + 700, 2 * MS + 900)
    story.call("theirs", 2 * MS + 750, 3 * MS, pid=2, cpu=1)
    story.call("mine", 4 * MS, 5 * MS)
    browser = show(story.saved(), "--comm", "it's\n?x85\x85", "--from=+1us",
                   page=f"functions?range={2 * MS + 700}_{2 * MS + 900}")
    offered = browser.texts(".whole code")[0].replace("ktr", str(KTR), 1) + " --format json"
    answer = json.loads(run("bash", "-c", offered, env={**os.environ, "LC_ALL": "C.UTF-8"}).out)
    assert [(row["name"], row["total_ns"]) for row in answer["tables"]["functions"]] == [
        ("mine", 200)]


def test_many_dates_are_merged_and_keep_their_sum_at_scale(show, tmp_path):
    count = 200_000
    (tmp_path / "long.txt").write_text("# tracer: function_graph\n" + "".join(
        f"{1 + i // 100_000}.{i % 100_000:05}0 |  0)  a-1  |  2.000 us  |  f{i % 2}();\n"
        for i in range(count)))
    browser = show(tmp_path / "long.txt", page=f"flame?range={500 * MS + 5000}_{1500 * MS + 5000}")
    [profile] = data_of(tmp_path / "report.html")["profiles"]
    assert len(profile["dates"]) <= 150_000
    assert sum(date[4] for date in profile["dates"]) == count * 2 * US
    assert browser.texts("h2")[0] == "Time in calls of the selection: 200 ms"
    assert "is an estimate" in "".join(browser.texts("footer"))


def test_kernel_threads_without_work_are_left_out(story):
    story.names.update({1: "app", 2: "ksoftirqd/0", 3: "some_driver", 4: "jbd2/vda-8"})
    story.switch(0, 0, 0, 1)
    for pid, state, stack in [(1, SLEEPING, ["nap"]), (2, SLEEPING, []),
                              (3, SLEEPING, ["nap", "kthread"]), (4, DISK, ["commit", "kthread"])]:
        story.switch(pid * MS, pid, state, (pid + 1) % 5)
        if stack:
            story.stack(pid * MS + 1, pid, "sched_switch", stack)
    story.switch(10 * MS, 0, 0, 5)
    exported = ktr("export", story.saved(), "--format=folded", "-o-", "--weight", "offcpu")
    assert sorted(line.split(";")[0] for line in exported.out.splitlines()) == ["app", "jbd2/vda-8"]
    assert "Left out: 15.0 ms that kernel threads" in exported.err
    assert "ksoftirqd/0" in ktr("export", story.path, "--format=folded", "-o-", "--weight",
                                "offcpu", "--pid", 2).out


def test_sleeps_from_before_the_trace_are_left_out_and_the_page_says_so(story, show):
    story.names.update({1: "app", 2: "daemon"})
    story.switch(0, 0, 0, 1)
    story.switch(MS, 1, SLEEPING, 0)
    story.stack(MS + 1, 1, "sched_switch", ["nap"])
    story.wake(9 * MS, 0, 2)
    story.switch(9 * MS, 0, 0, 2)
    story.switch(10 * MS, 2, PREEMPTED, 0)
    words = "export", story.saved(), "--format=folded", "-o-", "--weight", "offcpu"
    exported = ktr(*words)
    assert exported.out.split()[1:] == [str(9 * MS)] and exported.out.startswith("app;nap")
    assert "Left out: 9.00 ms that tasks slept" in exported.err
    assert f"daemon;[no stack] {9 * MS}" in ktr(*words, "--comm", "*").out
    for comm, is_lacking in ("app", False), ("daemon", True):
        browser = show(story.path, page="sched?weight=offcpu")
        browser.click("[data-table=tasks] a", comm)
        assert ("This lacks time" in browser.texts(".panel")[0]) == is_lacking


def test_the_first_screen_has_contention_and_no_join(show):
    trace = FIXTURES / "ktr/stacks.ktr"
    locks = tables(trace, "--locks")["locks"]
    assert max(locks, key=lambda lock: lock["max_ns"])["kind"] == "join"
    browser = show(trace)
    assert "ledger_lock" in dict(rows(browser, ".facts"))["Waits for locks"]
    assert not [text for text in browser.texts(".glance td") if "join" in text]
    assert set(browser.run("""[...document.querySelectorAll(".glance")].map(table =>
        Math.max(...[...table.querySelectorAll(".bar")].map(bar =>
            parseFloat(bar.style.getPropertyValue("--share")))))""")) == {100}


def test_nested_calls_are_one_case(story, show):
    for start, length in (0, 50), (100, 30), (200, 10), (300, 5):
        for depth, name in enumerate(["outer", "middle", "inner"]):
            story.call(name, start * MS + depth, (start + length) * MS - depth, depth=depth)
    browser = show(story.saved(), page="why")
    assert [re.search(r"At (\S+), .*?(outer|middle|inner)", title).groups()
            for title in browser.texts("[data-table^=causes] h2")] == [
        ("1.000000", "outer"), ("1.100000", "outer"), ("1.200000", "outer")]


def test_what_if_has_the_candidates_and_the_critical_path(show):
    trace = FIXTURES / "ktr/stacks.ktr"
    ranked = json.loads(ktr("whatif", trace, "--format", "json").out)["tables"]["candidates"]
    browser = show(trace, "--weight", "critical", page="whatif")
    assert [row[-1] for row in rows(browser, "[data-table=candidates] tbody")] == [
        row["name"] for row in ranked]
    assert "4 times as fast" in run_shown(browser, "main")
    assert browser.texts("h2")[1].startswith("Critical path: ")


def test_the_svg_has_the_same_colours_and_finds_text(story, show_in_each, tmp_path):
    story.call("a[kernel]b", 110 * MS, 120 * MS)
    browser = show_in_each(tell_calls(story), page="flame")
    in_page = browser.run("""[...document.querySelector(".flame").getContext("2d")
        .getImageData(400, 2 * 19 + 2, 1, 1).data]""")
    ktr("export", FIXTURES / "ktr/stacks.ktr", "-o", tmp_path / "mixed.svg")
    ktr("export", story.path, "-o", tmp_path / "calls.svg")
    fill = re.search(r'<title>main\n[^<]*</title><rect[^>]*fill="#(\w+)"',
                     (tmp_path / "calls.svg").read_text())[1]
    assert in_page[:3] == list(bytes.fromhex(fill))

    titles = re.findall("<title>([^<]*)", (tmp_path / "mixed.svg").read_text())
    browser.open(tmp_path / "mixed.svg")
    browser.click("#search")
    browser.type("[kernel]")
    assert 0 < len(browser.texts(".match")) == sum("[kernel]" in title for title in titles)
