import re
import subprocess
import sys

from places import ROOT


def test_the_command_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert printed.split() == (ROOT / "docs/commands.md").read_text().split(), "run `make reference`"


def anchors(page):
    """Return the anchors that GitHub gives the headings of a page."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_between_pages_lead_somewhere():
    links = [
        (page.name, page.parent / file if file else page, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")]
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert any(anchor for _, _, anchor in links)
    broken = [
        f"{name}: {target.name}#{anchor}"
        for name, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
