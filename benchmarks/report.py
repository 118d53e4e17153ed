"""Rewrites the tables of the README and of docs/performance.md, and the scaling plots, from the saved results."""

import re
from pathlib import Path

from .results import HEADINGS, Results, cells_of, table

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"
HEADLINES = {
    ("gpu", "dtw_gram"): "All-pairs DTW",
    ("gpu", "soft_gram"): "All-pairs soft-DTW",
    ("wide", "wide_128"): "All-pairs DTW with 128 channels",
    ("elastic", "msm_gram"): "All-pairs MSM",
    ("elastic", "medoids"): "k-medoids with MSM, 20,000 series of length 256",
    ("gpu", "kmeans"): "Soft-DTW k-means, 100,000 series of length 256",
    ("signature", "sig_auto"): "Signature kernel, 256 x 256 paths, each checked to 1e-4",
    ("signature", "sig_auto_grad"): "The same, forward and backward",
    ("signature", "sig_gram"): "Those paths by finite differences",
    ("signature", "sig_gram_grad"): "The same, forward and backward",
    ("loss", "loss_256"): "Soft-DTW loss and backward, 512 pairs of length 256",
    ("loss", "loss_1024"): "The same, 32 pairs of length 1024",
    ("loss", "one_long_grad"): "The same, one pair of length 102,400",
    ("alignment", "sw_large"): "Smooth Smith-Waterman and its gradient, 256 matrices of 512 x 512",
    ("alignment", "ctc"): "CTC loss and backward, 32 x 800 frames",
    ("letters", "letters_hard"): "All-pairs local alignment of proteins",
    ("letters", "forced_batch"): "Forced alignment of 64 utterances",
    ("recordings", "search_scaled, random walk"): "The 10 best z-normalised matches of 256 points in 10 million",
    ("recordings", "profile, random walk"): "The DTW matrix profile of 100,000 points, window 256",
    ("cpu", "cpu_dtw_gram"): "All-pairs DTW on one CPU core",
    ("cpu", "cpu_soft_gram"): "All-pairs soft-DTW on one CPU core",
}
_AXES = {"length": "Length", "channels": "Channels", "batch": "Pairs", "band": "Radius of the band, at length 512"}


def headlines() -> str:
    lines = []
    for (group, name), title in HEADLINES.items():
        results = Results.load(group)
        (row,) = (row for row in results.rows if row.name == name)
        peer = re.sub(r" \([^()]*off by[^()]*\)", "", f"{row.peer[0]} {row.peer[1]}") if row.peer else ""
        gpu = re.match(r"NVIDIA (\w+)", results.hardware)
        lines.append((title, gpu[1] if gpu else "CPU", str(row.ours), peer))
    return table(("In float32", "Device", "cudtw", "Best peer"), lines)


def section(group: str) -> str:
    if group == "headlines":
        return headlines()
    results = Results.load(group)
    return f"`make bench CASES={group}`, on {results.hardware}.\n\n{table(HEADINGS, list(map(cells_of, results.rows)))}"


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
