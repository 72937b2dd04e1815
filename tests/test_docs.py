"""Every Python example in the manual runs as printed, and every link leads somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
CODE = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if EXAMPLE.search(page.read_text("utf-8"))]


def examples_in_place(text):
    """The page with everything but its examples blanked, so that an error gives the page's line."""
    parts = EXAMPLE.split(text)
    return "".join(part if i % 2 else "\n" * (part.count("\n") + 1) for i, part in enumerate(parts))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    # A process of its own, since an example may start a Dask client or change a setting.
    code = examples_in_place(page.read_text("utf-8"))
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def links_of(page):
    """The file and the anchor of each link within the project."""
    targets = re.findall(r"\]\((?!https?:)([^)\s]+)\)", CODE.sub("", page.read_text("utf-8")))
    parts = (target.partition("#") for target in targets)
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in parts]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", CODE.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    readme, *pages = MANUAL
    assert {page.resolve() for page in pages} <= {path for path, _ in links_of(readme)}
