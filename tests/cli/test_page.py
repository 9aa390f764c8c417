"""The HTML report, as a browser understands it."""

import json
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: `make test-page`")

MARKUP = "</pre></title><script>document.title='ran'</script><img src=x>\" onclick=\"x &lt;"


class Page(HTMLParser):
    def __init__(self, path, profile):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={profile}"]
        options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command = [CHROMIUM, *options, "--dump-dom", path.as_uri()]
        self.feed(subprocess.run(command, capture_output=True, text=True, timeout=120).stdout)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_the_page_is_complete_and_text_stays_text(fissure, tmp_path):
    record = json.loads(Path("tests/reports/version-1/campaign.json").read_text())
    (run,) = record["runs"]
    finding = run["findings"][0]
    finding["signature"] = finding["failure"]["message"] = MARKUP
    finding["kernels"] = [MARKUP]
    run["known"].append({"signature": "other", "link": "javascript:alert(1)", "fixed": True})
    (tmp_path / "campaign.json").write_text(json.dumps(record))
    fissure("report", tmp_path, "--out", tmp_path / "out", status=1)

    page = Page(tmp_path / "out" / "report.html", tmp_path / "profile")
    assert page.text.count(MARKUP) == 4
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "onclick"} & {name for name, _ in page.attributes}
    anchors = {"#" + value for name, value in page.attributes if name == "id"}
    links = {value for name, value in page.attributes if name == "href"}
    assert anchors == {link for link in links if not link.startswith("https://")}
    assert len(anchors) == len(run["findings"])
    assert {value for name, value in page.attributes if name == "aria-label"} == {
        "The fusion's graph",
        "Where the wrong elements lie",
        "Cases a second",
        "Calls a second",
        "Features reached",
    }
    for words in ["repro.cpp", "repro.py", "CUDA source", "never reached", "inconclusive"]:
        assert words in page.text
    badges = {value for name, value in page.attributes if name == "class" and "badge" in value}
    assert badges == {"badge new", "badge known", "badge fixed"}
