"""Before torch 2.10, the compiler fails on the named tuples that carry a loss's arguments."""

from typing import Any

import torch

CAN_BE_TRACED = torch.__version__ >= "2.10"  # compared as a version


def keep_out_of_graphs(public: dict[str, Any]) -> None:
    """torch.compile then breaks its graph at each loss, and compiles the rest."""
    for name in public["__all__"]:
        if not isinstance(member := public[name], type):
            public[name] = torch.compiler.disable(member)
        elif issubclass(member, torch.nn.Module):
            for method in ("__init__", "forward"):
                setattr(member, method, torch.compiler.disable(getattr(member, method)))
