"""The HTML report in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from heavyhitters.pipelines import rollup, top
from tests.support import EPOCH, events, json_lines

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
JOB = {"key": "key", "time": "time", "window": "1m"}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "these tests need chromium on PATH"
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page_of(browser, write, tmp_path):
    page, troubles = browser.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda it: it.type == "error" and troubles.append(it.text))
    page.on("request", lambda it: it.url.startswith("file:") or troubles.append(it.url))

    def page_of(rows, **settings):
        output = tmp_path / "report.html"
        if rows is not None:
            top(write("t.jsonl", json_lines(rows)), output=output, **settings)
        page.goto(output.as_uri())
        return page

    yield page_of
    assert not troubles


def cells(page):
    return [row.locator("td").all_text_contents() for row in page.locator("#items tr").all()]


def test_keys_groups_and_names_are_text_whatever_they_hold(page_of):
    keys = [
        "</script><script>document.title='x'</script>",
        "<img src=x onerror=alert(1)>",
        "<b>&amp;</b>",
        "$x$",
    ]
    rows = [
        {"<i>": key, "g": keys[1], "time": EPOCH, "w": 2**60 + 9 - i} for i, key in enumerate(keys)
    ]
    page = page_of(rows, **JOB | {"key": "<i>"}, by="g", weight="w")
    assert [row[1] for row in cells(page)] == keys
    assert cells(page)[0][2] == f"{2**60 + 9:,}"
    assert page.title() == "Top <i> by w"
    assert page.locator("#group").text_content() == keys[1]
    assert {*keys[1:], "other"} <= set(page.locator(".legendtext").all_text_contents())
    assert page.locator("img, b").count() == 0


def test_a_day_of_minutes_can_be_browsed(page_of):
    rows = events(1, 30_000, seconds=86_400)
    page = page_of([*rows, {"time": "never"}], **JOB, capacity=6)
    assert page.locator("#window option").count() == 1440
    assert "1 rejected" in page.locator("#counts").text_content()
    page.click("#earlier")
    assert page.eval_on_selector("#window", "it => it.selectedIndex") == 1438
    page.locator(".nsewdrag").click(force=True)
    assert 600 < page.eval_on_selector("#window", "it => it.selectedIndex") < 840


def test_two_hundred_groups_fit_a_phone(page_of):
    rows = [{**row, "group": f"g{i % 200}"} for i, row in enumerate(events(2, 20_000))]
    page = page_of(rows, **JOB, by="group")
    page.set_viewport_size({"width": 380, "height": 700})
    page.select_option("#group", label="g7")
    page.select_option("#window", index=0)
    total = sum(row["group"] == "g7" and row["time"] < EPOCH + 60 for row in rows)
    assert page.locator("#verdict").text_content() == f"Total {total}. This list is proven."
    assert page.locator("#group option").count() == 200
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")


def test_pages_of_changes_rollups_and_nothing(page_of, tmp_path):
    rows = events(3, 500)
    page = page_of(rows, **JOB, changes=True, capacity=8, save=tmp_path / "saved")
    assert any(" to " in row[-1] for row in cells(page))
    rollup(tmp_path / "saved", output=tmp_path / "report.html")
    assert page_of(None).locator("#verdict").text_content().startswith("Total 500.")
    assert page_of([], **JOB).locator("#verdict").text_content() == "No rows were counted."
