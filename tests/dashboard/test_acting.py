"""Actions: each shows its dry run first, stays within the caller's rights, and cannot be sent by another site."""

import json
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import yaml
from playwright.sync_api import expect

from fairlog.stack.ports import LOOPBACK
from tests.dashboard.browsing import Api, Tab, job, node, one_queue, queue

PREEMPTING = {"within_queue": "LowerPriority"}


def token_of(user):
    return f"test-only-token-of-{user}"


@pytest.fixture(scope="module")
def guarded(system, tmp_path_factory):
    identity = tmp_path_factory.mktemp("acting") / "identity.yaml"
    tokens = [{"user": user, "token": token_of(user)} for user in ("u1", "u2", "lead", "approver")]
    identity.write_text(yaml.safe_dump({"tokens": tokens, "checks": {"approval": {"users": ["approver"]}}}))
    api = Api(system.spawn, "--identity", identity)
    yield api
    api.child.stop()


def sign_in(tab, user):
    tab.page.get_by_label("Token").fill(token_of(user))
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".who")).to_have_text(user)
    tab.settle()
    tab.forgive("401")


def test_a_priority_is_tried_before_it_is_sent_and_nobody_is_evicted_unseen(api, tab):
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    seq = api.send("priority", *one_queue(1), queue("vision", 1, preemption=PREEMPTING), job("a", 1), job("b", 1))
    tab.open("workload", pool="priority", name="b")
    page.get_by_role("button", name="Change priority").click()
    expect(dialog).to_contain_text("nothing would be admitted or evicted")
    dialog.get_by_label("Priority").fill("")
    expect(dialog.get_by_role("button", name="Change it")).to_be_disabled()
    dialog.get_by_label("Priority").fill("5")
    expect(dialog).to_contain_text("a would be preempted by default/b")
    assert api.seqs()["priority"] == seq

    seq = api.send("priority", job("c", 1, priority=1), {"type": "workload.finished", "name": "a"})
    dialog.get_by_label("Why").fill("a deadline")
    dialog.get_by_role("button", name="Change it").click()
    expect(dialog).to_contain_text("Nothing was sent")
    expect(dialog).to_contain_text("c would be preempted")
    assert api.seqs()["priority"] == seq
    dialog.get_by_role("button", name="Change it").click()
    expect(dialog).to_contain_text(f"It is entry {seq + 1}")
    expect(dialog).to_contain_text("c evicted")
    assert api.last_event("priority").items() >= {"name": "b", "priority": 5, "comment": "a deadline"}.items()


def test_work_is_suspended_resumed_and_cancelled_but_not_in_the_past(api, tab):
    page, dialog, title = tab.page, tab.page.get_by_role("dialog"), tab.page.get_by_role("heading", level=1)
    seq = api.send("steer", *one_queue(2), queue("vision", 2, strategy="StrictFIFO"), job("a", 1), job("b", 2))
    tab.open("workload", pool="steer", name="b")
    for action, state in [("Suspend", "suspended"), ("Resume", "waiting")]:
        tab.act(action, f"{action} it")
        expect(title).to_have_text(f"default/b {state}")
    api.send("steer", job("c", 1))
    page.get_by_role("button", name="Cancel").click()
    expect(dialog).to_contain_text("c would be admitted")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    assert api.last_event("steer")["name"] == "c"

    # Another workload that takes the name meanwhile is not the one that was shown.
    page.get_by_role("button", name="Cancel").click()
    expect(dialog).to_contain_text("c would be admitted")
    api.send("steer", {"type": "workload.cancelled", "name": "b"}, job("b", 2))
    dialog.get_by_role("button", name="Cancel it").click()
    expect(dialog).to_contain_text("It would be rejected")
    dialog.get_by_role("button", name="Close").click()
    expect(tab.card("Why it waits")).to_contain_text("0 free of the 2")
    tab.act("Cancel", "Cancel it")
    expect(title).to_have_text("default/b cancelled")
    expect(page.locator(".heading button")).to_have_count(0)
    tab.open("workload", pool="steer", name="b", at=seq)
    expect(tab.card("What would start it")).to_contain_text("nominal quota")
    expect(page.locator("main button")).to_have_count(0)


def test_a_remedy_is_applied_unless_it_would_undo_a_newer_setting(api, tab):
    dialog = tab.page.get_by_role("dialog")
    api.send("remedy", *one_queue(4), job("first", 3), job("train", 2))
    tab.open("workload", pool="remedy", name="train")
    remedy = tab.card("What would start it").get_by_role("listitem").filter(has_text="nominal quota")
    remedy.get_by_role("button", name="Apply").click()
    expect(dialog).to_contain_text("train would be admitted")
    api.send("remedy", queue("vision", 4, strategy="StrictFIFO"))
    dialog.get_by_role("button", name="Apply it").click()
    expect(dialog.get_by_role("alert")).to_contain_text("has changed since")
    tab.page.reload()
    tab.act("Apply", "Apply it", within=remedy)
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("default/train admitted")
    assert api.last_event("remedy")["events"][0]["strategy"] == "StrictFIFO"


def test_a_node_is_cordoned_and_its_return_says_who_would_start(api, tab):
    api.send("cordon", {"type": "pool.set", "nodes": True}, node("n", 1), *one_queue(1))
    tab.open("node", pool="cordon", name="n")
    tab.act("Cordon", "Cordon it")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("n cordoned")
    api.send("cordon", job("train", 1))
    assert "train would be admitted" in tab.act("Uncordon", "Uncordon it")
    expect(tab.card("On this node")).to_contain_text("train")


def test_each_caller_is_offered_what_they_may_do(api, guarded, tab):
    page, offered = tab.page, tab.page.locator(".heading button")
    administered = queue("vision", 1, submit_acl={"users": ["*"]}, admin_acl={"users": ["lead"]})
    fleet = [{"type": "pool.set", "nodes": True}, node("n", 2)]
    api.send("rights", *fleet, *one_queue(1), administered, job("first", 1, user="u2"), job("train", 1))
    tab.api = guarded
    tab.open("workload", pool="rights", name="train")
    sign_in(tab, "u2")
    expect(offered).to_have_count(0)
    remedies = tab.card("What would start it").get_by_role("listitem")
    expect(remedies.filter(has_text="nominal quota")).to_contain_text("An administrator can apply it")
    tab.open("node", pool="rights", name="n")
    expect(offered).to_have_count(0)

    tab.open("workload", pool="rights", name="train")
    page.get_by_role("button", name="Sign out").click()
    sign_in(tab, "lead")
    tab.act("Suspend", "Suspend it")
    expect(offered).to_have_text(["Change priority…", "Resume…", "Cancel…"])
    page.get_by_role("button", name="Sign out").click()
    sign_in(tab, "u1")
    expect(offered).to_have_text(["Change priority…", "Cancel…"])

    api.send("rights", {"type": "workload.updated", "name": "train", "active": True})
    remedies.filter(has_text="first").get_by_role("button", name="Apply").first.click()
    expect(page.get_by_role("alert")).to_contain_text("which is someone else's")
    expect(page.get_by_role("button", name="Apply it")).to_be_disabled()
    tab.forgive("403")


def test_an_approver_who_may_read_nothing_else_answers_checks(api, guarded, tab):
    checks = [
        {"type": "admission_check.set", "name": "approval"},
        queue("vision", 9, admission_checks=[{"name": "approval"}]),
    ]
    api.send("approve", *one_queue(9), *checks, job("good", 1), job("bad", 1), job("later", 1))
    tab.api = guarded
    tab.open(pool="approve")
    sign_in(tab, "approver")
    rows = tab.page.locator("tbody tr")
    assert "good would be admitted" in tab.act("Approve", "Approve", within=rows.filter(has_text="good"))
    assert "later would wait" in tab.act("Put off", "Put off", within=rows.filter(has_text="later"))
    api.send("approve", {"type": "workload.cancelled", "name": "later"})  # before its back-off ends
    assert "bad would end" in tab.act("Reject", "Reject", within=rows.filter(has_text="bad"), why="too large")
    expect(tab.page.locator("main")).to_contain_text("Nothing awaits an answer")
    assert api.last_event("approve").items() >= {"actor": "approver", "message": "too large"}.items()


@contextmanager
def another_site(folder, html):
    (folder / "index.html").write_text(html)
    with ThreadingHTTPServer((LOOPBACK, 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/"
        finally:
            server.shutdown()


def test_another_sites_page_can_neither_send_an_event_nor_frame_the_dashboard(api, page, tmp_path):
    """This API has no identity, so nothing else would stop it."""
    seq = api.send("forged", *one_queue(1), job("train", 1))
    event = json.dumps({"type": "workload.cancelled", "pool": "forged", "name": "train", "comment": "="})
    name, value = event.split("=")  # a plain form sends NAME=VALUE
    html = f"""<iframe src="{api.origin}/"></iframe>
        <form method=post enctype=text/plain action="{api.origin}/v1/events">
        <input name='{name}' value='{value}'><button>Send</button></form>"""
    with another_site(tmp_path, html) as url, Tab(page, api) as tab:
        page.goto(url)
        send = "([url, body]) => fetch(url, { method: 'POST', mode: 'no-cors', body }).then(() => {}, () => {})"
        page.evaluate(send, [f"{api.origin}/v1/events", event])
        with page.expect_response(lambda response: response.request.is_navigation_request()) as answer:
            page.get_by_role("button", name="Send").click()
        assert answer.value.status == 403
        tab.leave_for(url)
    assert [url for url in tab.requests if url.endswith(".js")] == []
    assert api.seqs()["forged"] == seq
