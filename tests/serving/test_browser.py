"""The drop page and the docs in Chromium, with no internet."""

import json
import os
import shutil
import subprocess
from itertools import count

import pytest

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None or os.name != "posix", reason="needs chromium")

ODD_LABELS = ("<img src=x onerror=alert(1)>", "裂果 &amp;", "a-long-name-" * 9)
UNTIL = """new Promise((resolve, reject) => {{
  const look = () => ({}) ? resolve() : setTimeout(look, 20);
  setTimeout(() => reject(new Error(document.body.innerText)), 60000);
  look();
}})"""
CARDS = """[...document.querySelectorAll(".card")].map(card => ({
  name: card.querySelector("b").textContent,
  labels: [...card.querySelectorAll(".label")].map(tag => tag.textContent),
  text: card.innerText,
}))"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, process):
        self.process, self.ids, self.events, self.session = process, count(1), [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        text = b""
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has stopped."
            text += byte
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != request["id"]:
            pass
        assert "result" in message, message
        assert "exceptionDetails" not in message["result"], message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, url, width=1280):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def value(self, code):
        return self.call("Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True)[
            "result"
        ].get("value")

    def until(self, condition):
        self.value(UNTIL.format(condition))

    def drop(self, files):
        data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.call("Input.dispatchDragEvent", type=step, x=200, y=300, data=data)

    def cards(self, number):
        self.until(f"results.children.length == {number} && !document.querySelector('.waiting')")
        return self.value(CARDS)

    def assert_self_contained(self, url):
        requests = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        assert requests
        assert all(request.startswith((f"{url}/", f"blob:{url}/", "data:")) for request in requests)
        assert [log for log in self.seen("Log.entryAdded") if log["entry"]["source"] == "security"] == []
        assert self.seen("Runtime.exceptionThrown") == []
        assert self.value(OVERFLOW) == 0


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads the protocol from descriptor 3, and writes it to 4.
    command = [
        "sh",
        "-c",
        'exec "$@" 3<&0 4>&1 >/dev/null',
        "sh",
        CHROMIUM,
        "--remote-debugging-pipe",
        *flags,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


def test_dropped_photos_get_their_labels_as_text(browser, start, predictor_of, png, tmp_path):
    server = start(predictor_of(labels=ODD_LABELS, synthetic=True), max_upload_mb=0.1)
    files = {
        "<b>yellow.png": png("yellow"),
        "close.png": png((0, 0, 135)),
        "black.png": png("black"),
        "notes.txt": b"notes",
        "large.png": bytes(200_000),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    browser.open(server.url, width=390)
    browser.until("!zone.hidden")
    assert "trained on images drawn by code" in browser.value("document.body.innerText")

    browser.drop(tmp_path / name for name in files)
    cards = browser.cards(5)
    assert [card["name"] for card in cards] == list(files)
    assert [card["labels"] for card in cards] == [list(ODD_LABELS[:2]), [ODD_LABELS[2]], [], [], []]
    remarks = ["1.00", "needs review", "no label", "not an image", "limit of 0.1 MB"]
    assert all(remark in card["text"] for remark, card in zip(remarks, cards, strict=True))
    browser.until("document.images[0].naturalWidth == 20")
    browser.assert_self_contained(server.url)


def test_with_a_token_the_page_asks_for_it(browser, start, predictor_of, png, tmp_path):
    tree = (("red", "colour"), ("green", "cold"), ("blue", "cold"), ("cold", "colour"))
    server = start(predictor_of(taxonomy=tree), token="a-token")
    browser.open(server.url)
    browser.until("!lock.hidden")
    assert browser.value("zone.hidden && problem.hidden")
    for token, then in (
        ("wrong", "problem.innerText == 'That token is wrong.'"),
        ("a-token", "!zone.hidden"),
    ):
        browser.value(f"token.value = '{token}'; lock.querySelector('button').click()")
        browser.until(then)

    (tmp_path / "blue.png").write_bytes(png("blue"))
    chooser = browser.call("Runtime.evaluate", expression="chooser")["result"]["objectId"]
    browser.call("DOM.setFileInputFiles", objectId=chooser, files=[str(tmp_path / "blue.png")])
    (card,) = browser.cards(1)
    assert card["labels"] == ["blue"]
    assert "colour \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} cold" in card["text"]
    assert browser.value("lock.hidden && problem.hidden && synthetic.hidden")
    browser.assert_self_contained(server.url)


def test_the_docs_describe_every_route(browser, start):
    server = start()
    browser.open(f"{server.url}/docs", width=390)
    text = browser.value("document.body.innerText")
    for part in ("POST /predict", "GET /model", "GET /health", "list of Prediction", "larger than 50 MB"):
        assert part in text
    assert browser.value("[...document.links].every(link => !link.hash || document.querySelector(link.hash))")
    browser.assert_self_contained(server.url)
