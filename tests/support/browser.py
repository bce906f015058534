"""Running a script on a page in a real browser."""

import html
import json
import re
import shutil
import subprocess

import pytest


def in_browser(page, script, tmp_path):
    """What a script, added to the page, passes to `report`."""
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    helpers = """
        const all = (selector) => [...document.querySelectorAll(selector)];
        const report = (seen) => { document.body.textContent = "SEEN" + JSON.stringify(seen) + "END"; };
        const settled = async (depth) => {
            while (document.body.dataset.depth != depth) await unpack(data.facts);
        };
    """
    text = re.sub("<meta http-equiv[^>]*>", "", page) if "script-src" not in page else page
    (tmp_path / "probe.html").write_text(
        f"{text}<script>{helpers}(async () => {{{script}}})()</script>", "utf-8"
    )
    offline = [
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    flags = ["--headless", "--no-sandbox", "--disable-gpu", *offline, f"--user-data-dir={tmp_path}/profile"]
    command = [
        browser,
        *flags,
        "--virtual-time-budget=20000",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body[^>]*>SEEN(.*)END", dom)[1]))
