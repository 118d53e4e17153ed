import re

import pytest

from benchmarks import report

from .support import ROOT

PAGES = ["README.md", *(f"docs/{name}.md" for name in ("usage", "dtw", "scaling", "alignment", "signatures", "torch"))]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_saved_results(page):
    text = page.read_text()
    assert "<!-- results:" in text and text == report.updated(page), "run python -m benchmarks.report"
