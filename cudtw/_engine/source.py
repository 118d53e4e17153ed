"""The C++ source for a device, as one string."""

import functools
import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, and beside it in a checkout.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"


@functools.cache
def joined(*patterns: str) -> str:
    """These files with their headers pasted in, so that a cache notices a change in any of them."""
    seen: set[Path] = set()

    def expand(path: Path) -> str:
        if path in seen:
            return ""
        seen.add(path)
        text = path.read_text(encoding="utf-8").replace("#pragma once\n", "")
        return re.sub(r'^#include "(.+)"$', lambda found: expand((path.parent / found[1]).resolve()), text, flags=re.M)

    return "".join(expand(path) for pattern in patterns for path in sorted(KERNELS.glob(pattern)))


def cuda_source() -> str:
    return joined("cuda/lanes.cuh", "cuda/*.cu", "rules/*.cuh")
