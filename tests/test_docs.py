import re

import pytest

from .support import ROOT

PAGES = ["README.md", *(f"docs/{name}.md" for name in ("usage", "dtw", "scaling", "alignment", "signatures", "torch"))]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})
