import re

import pytest

from benchmarks import report

from ..support import ROOT

PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


def named_in_pages(pattern):
    found = {name for text in PAGES.values() for name in re.findall(pattern, text, re.M)}
    assert found
    return found


@pytest.mark.parametrize("page", sorted(page for page, text in PAGES.items() if "```python" in text))
def test_the_examples_run(page):
    namespace = {}
    for block in re.finditer(r"```python\n(.*?)```", PAGES[page], re.S):
        lines_above = "\n" * PAGES[page].count("\n", 0, block.start(1))  # so that a traceback shows the page's line
        exec(compile(lines_above + block[1], ROOT / page, "exec"), namespace)
    assert namespace


def test_the_make_targets_exist():
    targets = re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.M)
    commands = named_in_pages(r"(?:^|`)make((?: [a-z][\w-]*)+)(?=`|  | [A-Z]|$)")
    missing = set(" ".join(commands).split()) - set(targets)
    assert not missing


def test_the_examples_exist():
    named = named_in_pages(r"(?:python -m examples\.|\]\(\.\./examples/)(\w+)")
    assert not named - {file.stem for file in ROOT.glob("examples/*.py")}


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"])
def test_the_links_of_the_pages_that_sphinx_does_not_build(name):
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", (ROOT / name).read_text())
    assert links
    for target, anchor in links:
        file = ROOT / (target or name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], target


def test_the_readme_links_to_every_page_and_to_no_other():
    linked = set(re.findall(r"\]\((docs/[^)#]+)", PAGES["README.md"]))
    linked -= {str(picture.relative_to(ROOT)) for picture in ROOT.glob("docs/**/*.png")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked <= set(PAGES)


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_saved_results(page):
    text = page.read_text()
    assert "<!-- results:" in text and text == report.updated(page), "run python -m benchmarks.report"
