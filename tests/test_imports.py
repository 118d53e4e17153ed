"""Imports point one way: down the table of layers in docs/architecture.md."""

import ast
import functools
import graphlib
import re

import pytest

import cudtw

from .support import ROOT

FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "cudtw").rglob("*.py")
}
OWNERS = {
    "torch": {"torch"},
    "sklearn": {"estimators"},
    "matplotlib": {"plot"},
    "cupy": {"_cuda"},
    **{library: {"_cpu"} for library in ("numba", "llvmlite")},
    **{library: {"distributed", "_distributed"} for library in ("dask", "distributed", "zarr")},
}


@functools.cache
def nodes(module):
    return [node for node in ast.walk(ast.parse(FILES[module].read_text())) if "Import" in type(node).__name__]


def imports(module):
    """Those inside functions too."""
    package = FILES[module].relative_to(ROOT).parts[:-1]
    for node in nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(
                [*package[: len(package) + 1 - node.level if node.level else 0], *filter(None, [node.module])]
            )
            yield from (name if (name := f"{base}.{alias.name}") in FILES else base for alias in node.names)


def part(module):
    return [*module.split("."), "__init__"][1]


def layers():
    section = (ROOT / "docs" / "architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")][2:]
    return {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(\w+)/?`", row)}


def test_imports_point_down():
    depths = layers()
    assert depths.keys() == set(map(part, FILES))
    edges = {(module, other) for module in FILES for other in imports(module) if other in FILES}
    assert len(edges) > len(FILES)
    assert not {(module, other) for module, other in edges if depths[part(module)] > depths[part(other)]}
    # In one layer, a package stands on its own.
    packages = {part(module) for module, file in FILES.items() if file.name == "__init__.py"}
    crossing = {(part(module), part(other)) for module, other in edges if part(module) != part(other)}
    assert not {edge for edge in crossing if set(edge) <= packages and depths[edge[0]] == depths[edge[1]]}


def test_there_is_no_cycle():
    graph = {module: {other for other in imports(module) if other in FILES} for module in FILES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


@pytest.mark.parametrize("library", OWNERS)
def test_each_library_stays_in_its_own_part(library):
    users = {part(module) for module in FILES if any(name.split(".")[0] == library for name in imports(module))}
    assert users <= OWNERS[library]


def test_no_module_has_a_public_name():
    assert not set(map(part, FILES)) & set(cudtw.__all__)
