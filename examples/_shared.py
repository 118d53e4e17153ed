"""What the examples share: reading their data, and handing over their pictures."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DATA = Path(__file__).with_name("data")


def load(name: str) -> tuple[np.ndarray, ...]:
    """The training series of a labelled set and their classes, then its test series and theirs."""
    with np.load(DATA / f"{name}.npz") as data:
        return data["X_train"], data["y_train"], data["X_test"], data["y_test"]


def load_recording(name: str) -> np.ndarray:
    with np.load(DATA / f"{name}.npz") as data:
        return data["recording"]


def load_family(name: str) -> list[str]:
    """The members of a protein family, as Pfam aligns them: all of one length, with "-" for a gap."""
    with np.load(DATA / "Pfam.npz") as data:
        return data["aligned"][data["families"] == name].astype(str).tolist()


def load_blosum62() -> tuple[np.ndarray, str]:
    """The usual scores of one amino acid against another, and the letters of their rows."""
    with np.load(DATA / "BLOSUM62.npz") as data:
        return data["matrix"].astype(float), str(data["alphabet"])


def pfam_pair(first: str, second: str) -> tuple[str, str, np.ndarray]:
    """Two members of a family without their gaps, and the positions that Pfam matches in them, of shape (L, 2)."""
    is_letter = np.array([list(first), list(second)]) != "-"
    matches = (is_letter.cumsum(axis=1) - 1)[:, is_letter.all(axis=0)].T
    return first.replace("-", ""), second.replace("-", ""), matches


def pfam_pairs(families: list[str], count: int, random: np.random.Generator) -> list[tuple[str, str, np.ndarray]]:
    """Random pairs like that, each from one of these families."""
    members = {name: load_family(name) for name in families}
    return [pfam_pair(*random.choice(members[name], 2, replace=False)) for name in random.choice(families, count)]


def save(figure: plt.Figure, name: str) -> None:
    """Write ``<name>.png`` in the working folder, unless the manual is being built, which shows the figure itself."""
    if "sphinx_gallery" not in sys.modules:
        figure.savefig(f"{name}.png")
        print(f"Picture saved to {name}.png")
