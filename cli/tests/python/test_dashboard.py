"""The dashboard and the HTML export in headless Chromium. `.ci/browser` runs this."""

import json
import os
import shutil
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from project import Project

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"

# It prints what Claude Code would, and solves a task more often with the larger model.
AGENT = """#!/bin/sh
case $THUNDERJAR_MODEL in *opus*) skill=8 cost=0.92;; *sonnet*) skill=7 cost=0.41;; *) skill=3 cost=0.12;; esac
luck=$(echo "$THUNDERJAR_TASK $THUNDERJAR_TRIAL $THUNDERJAR_MODEL" | cksum | cut -d' ' -f1)
[ $((luck % 10)) -lt $skill ] && unit=60 || unit=6
sed -i "3s/minutes/minutes * $unit/" duration.py
echo '{"type":"assistant","message":{"id":"1","model":"'$THUNDERJAR_MODEL'","content":[{"type":"text","text":"The unit is lost in the sum."},{"type":"tool_use","id":"t","name":"Bash","input":{"command":"sed -i ... duration.py"}}]}}'
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"1 line changed"}]}}'
echo '{"type":"result","total_cost_usd":'$cost',"usage":{"input_tokens":900,"output_tokens":70}}'
"""
CHECK = "grep -q '[*] 60' duration.py || { echo 'expected 5400, got 540'; false; }"
TASKS = ["parse-duration", "retry-backoff", "cache-expiry", "format-elapsed", "timer-drift"]
MODELS = ["claude-haiku-4-5", "claude-sonnet-4-6", "claude-opus-4-8"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """Any script error, dialog, refused resource or request to elsewhere fails the test."""
    page, mishaps = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", mishaps.append)
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and mishaps.append(message.text))
    local = ("http://127.0.0.1:", "file://", "data:")
    page.on("request", lambda request: request.url.startswith(local) or mishaps.append(request.url))
    expect.set_options(timeout=60_000)
    yield page
    page.close()
    assert mishaps == []


@pytest.fixture
def view():
    """Starts a project's dashboard, and gives its address."""
    servers = []

    def start(project):
        servers.append(project.start("view", "--port", "0"))
        return servers[-1].stdout.readline().strip()

    yield start
    for server in servers:
        server.terminate()
        server.communicate()


def one_task(project, agent, name="t", check="test -e done", **more):
    task = {"prompt": f"Work. {HOSTILE}", "measurements": [{"type": "command", "run": check}]}
    commands = {"harnesses": {"agent": agent}}
    project.configure(
        {"commands": commands, "tasks": {name: task}, "experiments": {"e": {}}, **more}
    )


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sample"))
    code = "def parse(text):\n    minutes, seconds = split(text)\n    return minutes + seconds\n"
    project.commit({"duration.py": code, "agent.sh": AGENT})
    for task in TASKS:
        folder = f"bench/tasks/{task}"
        project.write({f"{folder}/prompt.md": "90m is 5400 seconds.", f"{folder}/check.sh": CHECK})
    harness = {"preset": "claude-code", "command": "sh agent.sh {model}"}
    experiment = {"variables": {"models": MODELS}}
    project.configure(
        {"commands": {"harnesses": {"scripted": harness}}, "experiments": {"models": experiment}}
    )
    for trials in ["2", "8"]:
        project.thunderjar("run", "--trials", trials, "-j", "2")
    return project


def look_at(page, name):
    """No page is wider than a phone. Set THUNDERJAR_SCREENSHOTS to a folder to see them."""
    folder = os.environ.get("THUNDERJAR_SCREENSHOTS")
    for width, scheme in [(390, "dark"), (1280, "light")]:
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_three_clicks_lead_from_the_overview_through_a_batch_to_a_failing_diff(page, view, sample):
    page.goto(view(sample))
    assert "token" not in page.url
    look_at(page, "overview")
    page.locator("td a.mono").first.click()
    expect(page.locator(".claim").last).to_contain_text("opus is better than haiku")
    look_at(page, "batch")
    page.locator("a.dot.bad").first.click()
    expect(page.locator("tr.added")).to_contain_text("return minutes * 6 + seconds")
    expect(page.locator(".measured pre")).to_contain_text("expected 5400, got 540")
    look_at(page, "run")


def test_the_keyboard_reaches_every_view_and_each_has_an_address(page, view, sample):
    def press(key):
        with page.expect_navigation():
            page.keyboard.press(key)

    page.goto(view(sample))
    page.keyboard.press("j")
    press("Enter")
    for title in ["Pass rate against cost", "Trend across batches"]:
        expect(page.get_by_role("heading", name=title)).to_be_visible()
    look_at(page, "experiment")
    press("f")
    page.keyboard.press("/")
    page.keyboard.type("timer")
    press("Enter")
    failed = [r for r in sample.results() if (r["taskId"], r["outcome"]) == ("timer-drift", "FAIL")]
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(len(failed))
    look_at(page, "runs")

    page.keyboard.press("j")
    press("Enter")
    press("2")
    expect(page.get_by_text("1 line changed")).to_be_hidden()
    page.get_by_text("Unfold all").click()
    expect(page.get_by_text("1 line changed")).to_be_visible()
    look_at(page, "transcript")
    press("3")
    expect(page.locator(".log")).to_contain_text("harness exited with code 0")
    look_at(page, "log")
    press("s")
    page.locator("tr", has_text="PASS").get_by_text("Put beside").first.click()
    expect(page.locator(".pair tr.added")).to_have_count(2)
    look_at(page, "pair")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_live_run_shows_its_log_and_then_its_result(page, view, tmp_path):
    project, shared = Project(tmp_path), tmp_path / "shared"
    shared.mkdir()
    agent = (
        f"echo thinking $((6 * 7)); until [ -e {shared}/go ]; do sleep 0.05; done; echo x > done"
    )
    one_task(project, agent, sandbox={"write": [str(shared)]})
    page.goto(view(project))
    expect(page.get_by_text("No results yet")).to_be_visible()
    with project.start("run", "--no-base-check") as run:
        try:
            expect(page.get_by_text("● ready")).to_be_visible()
            look_at(page, "live-overview")
            page.locator(".running a").click()
            expect(page.locator(".log")).to_contain_text("thinking 42")
            look_at(page, "live-run")
        finally:
            (shared / "go").touch()
        expect(page.get_by_text("✓ PASS")).to_be_visible()
        expect(page.locator("tr.added")).to_contain_text("x")
        run.communicate()


def test_hostile_text_stays_text_in_the_pages_and_the_report(page, view, tmp_path):
    project = Project(tmp_path)
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": HOSTILE}]}}
    project.commit({"said": json.dumps(said) + "\n", "text": f"{HOSTILE}\x1b[2J\u202e\n"})
    agent = {"preset": "claude-code", "command": "cat said text; cp text '<b>'"}
    one_task(project, agent, name=HOSTILE, check="cat text; false")
    project.thunderjar("run")
    [result] = project.results()
    entrance = view(project)
    origin, run = entrance.split("/?")[0], f"/run?id={result['id']}"
    report = tmp_path / "report.html"
    include = ["--include", "patches,transcripts"]
    project.thunderjar("export", "--format", "html", *include, "--output", str(report))

    page.goto(entrance)
    paths = ["/compare?experiment=e", "/runs", run, f"{run}&part=transcript", f"{run}&part=log"]
    for address in [origin + path for path in paths] + [f"{report.as_uri()}#run-{result['id']}"]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main script, main img, main b")).to_have_count(0)
        assert not {"\x1b", "\u202e"} & set(page.content())


def test_the_report_is_one_file_and_has_code_only_if_asked(page, sample, tmp_path):
    assert "minutes" not in sample.thunderjar("export", "--format", "html")
    report = tmp_path / "report.html"
    sample.thunderjar("export", "--format", "html", "--include", "patches", "--output", str(report))
    page.goto(report.as_uri())
    expect(page.locator(".claim").last).to_be_visible()
    look_at(page, "report")
    page.locator("a.dot.bad").first.click()
    expect(page.locator("tr.added:visible")).to_contain_text("minutes * 6 ")
    expect(page.locator(".claim").last).to_be_hidden()


def test_nothing_is_served_without_the_token_or_under_another_name(view, sample):
    def status(address, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return opener.open(urllib.request.Request(address, headers=headers)).status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    entrance = view(sample)
    assert status(entrance) == 200
    assert [status(entrance.split("?")[0]), status(entrance + "x")] == [401, 401]
    assert status(entrance, Host="dashboard.example") == 403
    assert status(entrance.replace("/?", "/run?id=nothing&")) == 404
