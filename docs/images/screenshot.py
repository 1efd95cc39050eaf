"""Make report.png from the example's report: python docs/images/screenshot.py REPORT.html"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 750})
    page.goto(Path(sys.argv[1]).absolute().as_uri() + "#release-neutron")
    page.screenshot(path=Path(__file__).with_name("report.png"))
