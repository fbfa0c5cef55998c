"""A running system with its API, and a browser tab that watches what the dashboard does."""

import json
from urllib.parse import urlencode

import httpx
from playwright.sync_api import Error, expect
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from tests.support.waiting import eventually

PATIENCE_S = 90
VIEWPORT = {"width": 1280, "height": 720}


class Api:
    """`fairlog api` on a port of its own choice."""

    def __init__(self, spawn, *options):
        self.child = spawn("api", "--port", 0, *options)
        self.child.wait_until(self._ready_lines, PATIENCE_S)
        self.origin = (
            f"{'https' if '--tls-cert' in options else 'http'}://127.0.0.1:{json.loads(self._ready_lines()[0])['port']}"
        )

    def _ready_lines(self):
        return [line for line in self.child.output().splitlines() if '"ready"' in line and line.endswith("}")]

    def send(self, pool, *events, status=200):
        """Gives the last one's seq, once the view shows it."""
        answer = self._request("POST", "/v1/events", json=[event | {"pool": pool} for event in events]).json()
        assert [item for item in answer["items"] if item["status"] != status] == []
        seq = answer["items"][-1]["entry"]["seq"]
        eventually(lambda: self.seqs().get(pool, 0) >= seq, PATIENCE_S)
        return seq

    def seqs(self):
        return {pool["name"]: pool["seq"] for pool in self._request("GET", "/v1/pools").json()["items"]}

    def last_event(self, pool):
        return self._request("GET", f"/v1/pools/{pool}/ledger", params={"after": self.seqs()[pool] - 1}).json()["event"]

    def is_current(self):
        return self._request("GET", "/v1/status").json()["view"] == "current"

    def _request(self, method, path, **options):
        response = httpx.request(method, self.origin + path, timeout=PATIENCE_S, trust_env=False, **options)
        assert response.is_success, response.text
        return response


class Tab:
    """`errors` are what the console got, and `requests` every address that was asked for."""

    def __init__(self, page, api):
        self.page, self.api = page, api
        self.errors, self.requests = [], []
        page.set_default_timeout(PATIENCE_S * 1000)
        self._listeners = {
            "console": lambda message: message.type in ("error", "warning") and self.errors.append(message.text),
            "pageerror": lambda error: self.errors.append(error.stack),
            "request": lambda request: self.requests.append(request.url),
        }

    def __enter__(self):
        for event, listener in self._listeners.items():
            self.page.on(event, listener)
        return self

    def __exit__(self, *_):
        """Leaves the page as if it were new."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.evaluate("() => location.host && [localStorage, sessionStorage].forEach((each) => each.clear())")
        self.leave_for("about:blank")
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.context.clear_cookies()
        if self.page.viewport_size != VIEWPORT:
            self.page.set_viewport_size(VIEWPORT)

    @retry(retry=retry_if_exception_type(Error), stop=stop_after_attempt(10), wait=wait_fixed(0.5), reraise=True)
    def leave_for(self, url):
        """Firefox reports an error page late, as a navigation that interrupts the next one."""
        self.page.goto(url)

    def open(self, page="", **parameters):
        self.page.goto(f"{self.api.origin}/#/{page}?{urlencode(parameters)}")
        self.settle()

    def settle(self):
        """Waits until every part of the page has its answer."""
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        self.page.wait_for_selector("main[aria-busy=false]:not(:has(.loading))")

    def wait_for(self, condition):
        """Unlike a sleep, Playwright's wait lets the browser's events arrive."""
        eventually(lambda: self.page.wait_for_timeout(50) or condition(), PATIENCE_S, interval_s=0)

    def act(self, button, confirmation, within=None, why=""):
        """Gives the dry run's text."""
        dialog = self.page.get_by_role("dialog")
        (within or self.page).get_by_role("button", name=f"{button}…", exact=True).click()
        expect(dialog).to_contain_text("Dry run")
        tried = dialog.locator(".outcome").inner_text()
        dialog.get_by_label("Why").fill(why)
        dialog.get_by_role("button", name=confirmation).click()
        expect(dialog).to_contain_text("Done.")
        dialog.get_by_role("button", name="Close").click()
        return tried

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, name):
        return self.page.get_by_role("row").filter(has=self.page.get_by_role("link", name=name, exact=True))

    def forgive(self, text):
        """For a failure that the test has caused."""
        self.errors[:] = [error for error in self.errors if text not in error]


def queue(name, gpus, **fields):
    quotas = [{"flavor": "a100", "resources": {"gpu": {"nominal": gpus}}}]
    return {"type": "cluster_queue.set", "name": name, "quotas": quotas, **fields}


def node(name, gpus, **fields):
    return {"type": "node.set", "name": name, "capacity": {"gpu": gpus}, **fields}


def one_queue(gpus):
    local = {"type": "local_queue.set", "name": "main", "cluster_queue": "vision"}
    return {"type": "flavor.set", "name": "a100"}, queue("vision", gpus), local


def job(name, gpus, **fields):
    pod_sets = [{"requests": {"gpu": gpus}}]
    return {"type": "workload.submitted", "name": name, "queue": "main", "user": "u1", "pod_sets": pod_sets, **fields}
