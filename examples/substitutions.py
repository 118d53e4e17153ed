"""Learns substitution scores and gap costs from pairs of DNA sequences whose true alignments are known.

A smooth alignment's value is the logarithm of a sum over all alignments. Less the true one's score, it is that
alignment's negative log-likelihood.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import cudtw
from cudtw.torch import affine_alignment

ALPHABET = "AGCT"
# Transitions, between A and G or C and T, are far more likely than other changes.
CHANGES = np.array([[10, 8, 1, 1], [8, 10, 1, 1], [1, 1, 10, 8], [1, 1, 8, 10]]) / 20


class Pair(NamedTuple):
    a: str
    b: str
    matches: list[tuple[int, int]]
    gaps: list[int]  # their lengths


def evolved(random: np.random.Generator) -> Pair:
    letters, matches, gaps = ([], []), [], []
    for place in range(50):
        if place > 0 and random.random() < 0.08:
            gaps.append(random.geometric(0.3))
            letters[random.integers(2)].extend(random.integers(4, size=gaps[-1]))
        matches.append((len(letters[0]), len(letters[1])))
        letters[0].append(random.integers(4))
        letters[1].append(random.choice(4, p=CHANGES[letters[0][-1]]))
    return Pair(*("".join(ALPHABET[letter] for letter in side) for side in letters), matches, gaps)


def learnt(pairs: list[Pair], matrix: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
    a, b = (
        pad_sequence([torch.eye(4)[[ALPHABET.index(letter) for letter in pair[side]]] for pair in pairs], True)
        for side in (0, 1)
    )
    lengths, is_match = [(len(pair.a), len(pair.b)) for pair in pairs], torch.zeros(len(a), a.shape[1], b.shape[1])
    for marks, pair in zip(is_match, pairs, strict=True):
        marks[tuple(zip(*pair.matches, strict=True))] = 1
    gap_counts = sum(torch.tensor([1.0, length - 1]) for pair in pairs for length in pair.gaps)

    matrix, gaps = matrix.clone().requires_grad_(), gaps.clone().requires_grad_()
    optimiser = torch.optim.Adam([matrix, gaps], 0.1)
    for _ in range(80):
        optimiser.zero_grad()
        scores = a @ matrix @ b.mT
        totals = affine_alignment(scores, gap_open=gaps[0], gap_extend=gaps[1], mode="global", lengths=lengths)
        (totals.sum() - (scores * is_match).sum() - gap_counts @ gaps).backward()
        optimiser.step()
    return matrix.detach(), gaps.detach()


def recovered(pairs: list[Pair], matrix: Tensor, gaps: Tensor) -> float:
    """The share of true matches that the best alignment finds."""
    found = 0
    for pair in pairs:
        scores = cudtw.substitution_scores(pair.a, pair.b, matrix.numpy(), ALPHABET)
        path, _ = cudtw.affine_alignment_path(scores, gap_open=gaps[0].item(), gap_extend=gaps[1].item(), mode="global")
        found += len(set(pair.matches) & set(map(tuple, path.tolist())))
    return found / sum(len(pair.matches) for pair in pairs)


def main() -> None:
    random = np.random.default_rng(0)
    known, new = ([evolved(random) for _ in range(48)] for _ in range(2))
    guess = 2 * torch.eye(4) - 1, torch.tensor([-2.0, -1.0])
    for name, (matrix, gaps) in (("Guessed", guess), ("Learnt", learnt(known, *guess))):
        print(f"{name}: {recovered(new, matrix, gaps):.1%} of new matches found")
        print(f"  A against {ALPHABET}: {matrix[0].numpy().round(1)}; gap_open {gaps[0]:.1f}, gap_extend {gaps[1]:.1f}")


if __name__ == "__main__":
    main()
