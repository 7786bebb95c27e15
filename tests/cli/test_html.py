"""The HTML report, used in headless Chromium as a reader would."""
import json
import lzma
import re

import pytest

from support.browser import Browser
from support.story import PREEMPTED, SLEEPING
from support.tools import FIXTURES, ktr, tables

HOSTILE = FIXTURES / "hostile/names.ktr"
US, MS = 1000, 1000_000


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(chromium, tmp_path):
    def export_and_open(trace, *words, page="", dark=False, **options):
        ktr("export", trace, "-o", tmp_path / "report.html", *words, **options)
        chromium.open(tmp_path / "report.html", fragment="#" + page, dark=dark)
        return chromium

    yield export_and_open
    assert not chromium.errors
    assert all(url.endswith("report.html") for url in chromium.requests)


def rows(browser, selector):
    return browser.run(f"[...document.querySelectorAll({json.dumps(selector + ' tr')})]"
                       ".map(row => [...row.cells].map(cell => cell.textContent))")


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
        "Time waiting for locks"]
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
    browser.mouse("Wheel", *in_timeline(browser, 0, 14), deltaX=0, deltaY=-200, modifiers=2)
    browser.wait_for("document.querySelector('.range').textContent === '18.4 ms shown'")
    browser.click("button", "Reset zoom")
    start, end = in_timeline(browser, 0.8, -10), in_timeline(browser, 0.9, -10)
    browser.mouse("Pressed", *start, button="left")
    browser.mouse("Moved", *end, button="left")
    browser.mouse("Released", *end, button="left")
    browser.settle()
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
