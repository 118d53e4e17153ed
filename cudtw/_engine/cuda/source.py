"""The CUDA source, as one string."""

import functools
import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# Inside the package in a wheel, and beside it in a checkout.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@functools.cache
def joined_source() -> str:
    """Every kernel with its headers pasted in: CuPy's cache would not notice a change in an included file."""
    seen: set[Path] = set()

    def expand(path: Path) -> str:
        if path in seen:
            return ""
        seen.add(path)
        text = path.read_text(encoding="utf-8").replace("#pragma once\n", "")
        return re.sub(r'^#include "(.+)"$', lambda found: expand((path.parent / found[1]).resolve()), text, flags=re.M)

    return "".join(expand(path) for path in [*sorted(KERNELS.glob("*.cu")), *sorted(KERNELS.glob("rules/*.cuh"))])
