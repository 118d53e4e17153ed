"""Finds the repeating pulses and the one anomaly in a real recording, and draws its profile."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import cudtw
from cudtw.plot import plot_matches, plot_profile

WINDOW = 183  # about one pulse
ANOMALY = slice(4187, 4199)  # as the data's authors labelled it


def main(picture: Path) -> None:
    with np.load(Path(__file__).with_name("data") / "InternalBleeding.npz") as data:
        recording = data["recording"]
    profile = cudtw.matrix_profile(recording, WINDOW)
    motifs, discords = cudtw.motifs(recording, WINDOW, k=2), cudtw.discords(recording, WINDOW)
    for distance, start, neighbor in zip(*motifs, strict=True):
        print(f"Motif at {start} and {neighbor}, at distance {distance:.2f}")
    (start,) = discords.start
    print(f"Discord from {start} to {start + WINDOW - 1}, at distance {discords.distance[0]:.2f}")
    print(f"The labelled anomaly is from {ANOMALY.start} to {ANOMALY.stop - 1}")

    pulse = recording[motifs.start[0] :][:WINDOW]
    matches = cudtw.subsequence_search(pulse, recording, k=10, normalize=True, sakoe_chiba_radius=WINDOW // 20)

    figure, axes = plt.subplot_mosaic("rr;pp;mz", figsize=(12, 8), width_ratios=(2, 1), layout="constrained")
    axes["p"].sharex(axes["r"])
    plot_profile(recording, profile, motifs=motifs, discords=discords, ax=[axes["r"], axes["p"]])
    plot_matches(recording, matches, ax=axes["m"]).set_title("The ten best matches of M1", pad=18)
    axes["z"].plot(recording[discords.neighbor[0] :][:WINDOW], color="0.5", label="its nearest window")
    axes["z"].plot(recording[start:][:WINDOW], color="C3", label="D1")
    axes["z"].legend()
    figure.savefig(picture)
    plt.close(figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("recordings.png"))
    main(parser.parse_args().picture)
