import re

import pytest

from .support import ROOT


@pytest.mark.parametrize(
    "page", ["README.md", "docs/usage.md", "docs/alignment.md", "docs/signatures.md", "docs/torch.md"]
)
def test_the_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    assert blocks
    exec("\n".join(blocks), {})
