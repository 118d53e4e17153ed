"""Rewrites the tables of the README and of docs/performance.md, and the scaling plots, from the saved results."""

import re
from pathlib import Path

from .harness import PRECISIONS, Row
from .results import Results, compared, table
from .workloads import in_words

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"
HEADLINES = {
    ("gpu", "dtw_gram"): "DTW, all pairs",
    ("gpu", "soft_gram"): "Soft-DTW, all pairs",
    ("gpu", "kmeans"): "One start of soft-DTW k-means on 100,000 series",
    ("loss", "loss_256"): "Soft-DTW loss and backward, 512 pairs of length 256",
    ("alignment", "ctc"): "CTC loss and backward, 32 sequences of 800 frames",
    ("signature", "sig_gram"): "Signature kernel on a fixed grid, 256 x 256 paths",
    ("signature_data", "sig_auto_real, GunPoint"): "Signature kernel to within 1e-4, on the data set GunPoint",
    ("letters", "letters_hard"): "Local alignment of proteins, all pairs",
    ("recordings", "search_scaled, random walk"): "The 10 best matches of a query in 10 million points",
    ("cpu", "cpu_dtw_gram"): "DTW, all pairs",
    ("cpu", "cpu_soft_gram"): "Soft-DTW, all pairs",
    ("cpu_recordings", "cpu_nearest_pruned, OSULeaf"): "Nearest neighbours under DTW, on the data set OSULeaf",
}
_AXES = {"length": "Length", "channels": "Channels", "batch": "Pairs", "band": "Radius of the band, at length 512"}


def by_precision(rows: list[Row]) -> dict[str, list[Row | None]]:
    """Each workload's row in each precision."""
    found = {(row.name, row.dtype): row for row in rows}
    return {name: [found.get((name, dtype)) for dtype in PRECISIONS] for name, _ in found}


def in_brief(row: Row) -> str:
    _, peer, ratio = compared(row)
    return f"{row.ours} ({ratio} {re.match(r'[^ ,:]+', peer)[0]})" if peer else str(row.ours)


def headlines() -> str:
    lines = []
    for (group, name), title in HEADLINES.items():
        results = Results.load(group)
        gpu = re.match(r"NVIDIA (\w+)", results.hardware)
        lines.append((title, gpu[1] if gpu else "One CPU core", *map(in_brief, by_precision(results.rows)[name])))
    return table(("Workload", "Device", *PRECISIONS), lines)


def workloads(rows: list[Row]) -> str:
    headings = [heading for dtype in PRECISIONS for heading in (f"cudtw, {dtype}", "Fastest peer", "Ratio")]
    lines = [
        (in_words(name), *(cell for row in own for cell in (compared(row) if row else ("",) * 3)))
        for name, own in by_precision(rows).items()
    ]
    return table(("Workload", *headings), lines)


def worst_steps(rows: list[Row]) -> str:
    steps = {tuple(row.name.rsplit(", ", 1)): compared(row)[0] for row in rows}
    families = dict.fromkeys(family for family, _ in steps)
    lines = [(family, *(steps.get((family, axis), "") for axis in _AXES)) for family in families]
    return table(("Measure", *_AXES.values()), lines)


def section(group: str) -> str:
    if group == "headlines":
        return headlines()
    results, tabulate = Results.load(group), worst_steps if group == "scaling" else workloads
    return f"`make bench CASES={group}`, on {results.hardware}.\n\n{tabulate(results.rows)}"


def updated(page: Path) -> str:
    marked = r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda found: f"{found[1]}{section(found[2])}\n{found[3]}", page.read_text(), flags=re.S)


def plot_scaling(target: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 7), layout="constrained")
    panels = dict(zip(_AXES, figure.subplots(2, 2).flat, strict=True))
    lines = {}  # one of each family, whose colour is the same in all panels
    for row in Results.load("scaling").rows:
        family, axis = row.name.rsplit(", ", 1)
        positions, rates = zip(*((at, cells / seconds / 1e9) for at, cells, seconds in row.curve), strict=True)
        colour = lines[family].get_color() if family in lines else f"C{len(lines)}"
        (lines[family],) = panels[axis].plot(positions, rates, ".-", color=colour)
    for axis, panel in panels.items():
        panel.set(xlabel=_AXES[axis], ylabel="Gcell/s", xscale="log", yscale="log")
        panel.grid(alpha=0.3)
    panels["band"].set_xscale("symlog", linthresh=1)  # a radius may be 0
    panels["band"].set_xlim(-0.2, 700)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(target, dpi=80, metadata={"Software": None})


def main() -> None:
    for page in PAGES:
        page.write_text(updated(page))
    plot_scaling(ROOT / "docs" / "speed.png")


if __name__ == "__main__":
    main()
