"""Open pages in Chromium and print what it made of them. Run by a Python that has Playwright: CHROMIUM PAGE..."""

import json
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

FACTS = """() => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
      .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour;
  };
  const contrasts = [...document.body.querySelectorAll('*')]
    .filter(node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim()))
    .map(node => light(getComputedStyle(node).color) / light(behind(node)))
    .map(ratio => Math.max(ratio, 1 / ratio));
  const target = document.querySelector(':target');
  return {
    title: document.title,
    text: document.body.textContent,
    active: document.querySelectorAll('script, img, iframe, [onerror]').length,
    dark: light(behind(document.body)) < .3,
    contrast: Math.min(...contrasts),
    overflows: document.documentElement.scrollWidth > innerWidth,
    above_target: target.closest('tr').previousElementSibling.textContent,
    target_in_view: target.getBoundingClientRect().top < innerHeight,
  };
}"""


def look(browser, path, scheme, width):
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 700})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.screenshot(path=path.with_suffix(f".{scheme}.png"), full_page=True)
    page.click("#findings a")
    return {"scheme": scheme, "requests": len(requests), **page.evaluate(FACTS)}


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=sys.argv[1])
    views = [("light", 1100), ("dark", 380)]
    print(json.dumps([look(chromium, Path(path), *view) for path in sys.argv[2:] for view in views]))
