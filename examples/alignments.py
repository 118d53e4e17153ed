"""Aligns two real gestures, finds one in a long recording, and draws each step."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import cudtw
from cudtw.plot import plot_cost_matrix, plot_matches, plot_warping

from .demo import load


def main(picture: Path) -> None:
    X = load("GunPoint")[0].astype(float)
    x, y = X[0], X[3]
    figure, axes = plt.subplot_mosaic("ww;hs;mm", figsize=(10, 10), height_ratios=(2, 3, 2), layout="constrained")
    path, distance = cudtw.dtw_path(x, y)
    plot_warping(x, y, path, ax=axes["w"]).set_title(f"DTW {distance:.2f}")
    plot_cost_matrix(x, y, path, ax=axes["h"]).set_title("The best path")
    alignment = cudtw.soft_dtw_alignment(x, y, gamma=0.1).alignment
    plot_cost_matrix(x, y, alignment=alignment, ax=axes["s"]).set_title("The soft alignment")

    # Three other takes of the gesture, among spikes and steps.
    others = load("Trace")[0]
    recording = np.concatenate([others[0], X[1], others[1], others[2], X[2].repeat(2, axis=0), others[3], y, others[4]])
    matches = cudtw.subsequence_search(x, recording, k=3)
    plot_matches(recording, matches, ax=axes["m"])
    for distance, start, end in zip(*matches, strict=True):
        print(f"Match from {start} to {end}, at distance {distance:.2f}")
    figure.savefig(picture)
    plt.close(figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("alignments.png"))
    main(parser.parse_args().picture)
