"""Take the manual's picture of a report: `python docs/picture_report.py NAME.html`. Needs Chromium."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("report.png")
WIDTH, MARGIN, COLOURS = 1100, 24, 128


def take(report: Path) -> Image.Image:
    """The page down to the end of what helped. No post is shown that far up."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light", offline=True)
        page.set_default_timeout(300_000)  # A busy machine takes long over the charts.
        page.goto(report.resolve().as_uri())
        last = page.locator("header, #answers").last.bounding_box()
        area = {"x": 0, "y": MARGIN, "width": WIDTH, "height": last["y"] + last["height"]}
        return Image.open(io.BytesIO(page.screenshot(full_page=True, clip=area)))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    take(Path(sys.argv[1])).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(
        PICTURE, optimize=True
    )
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")
