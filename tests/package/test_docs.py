import re
import subprocess
import sys

from places import ROOT


def test_the_command_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert printed.split() == (ROOT / "docs/commands.md").read_text().split(), "run `make reference`"


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
