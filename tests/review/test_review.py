import http.client
import json
import signal
import subprocess
import sys
import threading
from contextlib import closing
from urllib.request import urlopen

import pytest
from making import MARKUP, picture
from playwright.sync_api import expect

from artstream import Pipeline
from artstream.review.server import ReviewServer

expect.set_options(timeout=60_000)


@pytest.fixture
def server(state):
    with Pipeline(state, read_only=True) as pipeline, ReviewServer(pipeline) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def send(server, path, body=None, key=None, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", f"/{key or server.key}/{path}", body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def corrections(state):
    """The verbs in force, but for the name that the fixture gave."""
    with Pipeline(state, read_only=True) as pipeline:
        return [entry["correction"].split()[0] for entry in pipeline.corrections() if entry["number"] > 1]


def press(page, key, message):
    page.keyboard.press(key)
    expect(page.locator("#message")).to_contain_text(message)


def test_paging_and_every_verb(server, page, state):
    page.goto(server.url)
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator(".grid img")).to_have_count(120)
    page.wait_for_load_state()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".grid img")).to_have_count(11)
    page.wait_for_load_state()
    page.keyboard.press("n")
    page.fill("#name", "<u>reds")
    press(page, "Enter", "<u>reds")
    expect(page.locator("h1 bdi")).to_have_text("<u>reds")
    press(page, "m", "Select some pictures")
    for label in page.locator(".grid label").all()[:2]:
        label.click()
    page.select_option("#other", index=1)
    press(page, "m", "and 1 more")
    assert corrections(state) == ["name", "move", "move"]
    press(page, "u", "undo")
    expect(page.locator("h1")).to_contain_text("131 items")
    page.locator(".grid label").first.click()
    press(page, "r", "reject")
    press(page, "u", "undo: reject")
    press(page, "s", "split")
    press(page, "u", "undo: split")
    page.select_option("#other", index=2)
    press(page, "g", "merge")
    expect(page.locator("h1")).to_contain_text("161 items")
    assert corrections(state) == ["name", "merge"]
    press(page, "s", "split")
    expect(page.locator("h1")).to_contain_text("131 items")
    assert corrections(state) == ["name", "split"]


def test_questions_from_the_keyboard(server, page, state):
    page.goto(server.url)
    page.keyboard.press("a")
    page.wait_for_url("**/ask")
    first = page.get_attribute("[data-pair]", "data-pair")
    press(page, "s", "link")
    assert page.get_attribute("[data-pair]", "data-pair") != first
    press(page, "d", "separate")
    assert corrections(state) == ["link", "separate"]


def test_it_follows_a_running_stream_and_corrects_through_it(server, page, state):
    with Pipeline(state) as writer:
        page.goto(server.url)
        writer.add(picture("blue", 500))
        expect(page.locator("h1")).to_contain_text("202 items")
        press(page, "u", "undo: name")
        assert not writer.corrections()
        expect(page.locator("#clusters h3 bdi").first).to_contain_text("Cluster")


@pytest.mark.parametrize(
    "fault",
    [
        {"key": "wrong"},
        {"Host": "site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_strangers_are_refused(server, state, fault):
    assert server.server_address[0] == "127.0.0.1"
    assert send(server, "picture/1")[0] == 200
    assert send(server, "picture/1", **fault)[0] == send(server, "correct", '[["reject", 1]]', **fault)[0] == 403
    assert corrections(state) == []


def test_bad_requests_change_nothing(server, state):
    for path in ("picture/9999", "picture/../s.db", "../s.db", "style.css", "cluster?id=x", f"picture/{10**30}"):
        assert send(server, path)[0] in (400, 404)
    for body in ("{", "7", [["forget", 1]], [["move", 9999, 0]], [["merge"]], [[]], [["reject", None]]):
        assert send(server, "correct", body if isinstance(body, str) else json.dumps(body))[0] in (400, 409)
    assert corrections(state) == []


def test_a_file_is_shown_large_only_while_it_is_the_one_learned(server, state, tmp_path):
    picture("red", 600).save(tmp_path / "a.png")
    with Pipeline(state) as writer:
        writer.add(tmp_path / "a.png")
    small = send(server, "picture/202")
    assert len(send(server, "picture/202?large")[1]) > len(small[1])
    picture("blue").save(tmp_path / "a.png")
    assert send(server, "picture/202?large") == small


def test_the_command(cli, state):
    assert "no state" in cli("review", status=1).err
    assert "port 99999" in cli("review", "--state", state, "--port=99999", status=1).err
    command = [sys.executable, "-m", "artstream", "review", "--state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert b"201 items" in urlopen(process.stdout.readline().strip()).read()
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
