"""
Learn a substitution matrix in PyTorch
======================================

An aligner needs a score for each pair of letters, and costs for its gaps. Given pairs of sequences whose alignments
are known, it can learn them all by gradient descent.

The sequences are protein domains from the Pfam database (Mistry et al. 2021), with Pfam's alignments. We learn from
two families, and test on three others. This lesson needs the extra ``torch``.
"""

# %%
# The known alignments
# --------------------
# An alignment's score is a sum: of the matrix's entries for its matches, and of a cost for each gap that it opens and
# each further letter in a gap. So all that we need of the known alignments is how often each of those occurs.

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

import cudtw
from cudtw.torch import affine_alignment
from examples._shared import load_blosum62, pfam_pairs, save

random = np.random.default_rng(0)
known, new = pfam_pairs(["fn3", "RRM_1"], 128, random), pfam_pairs(["Pkinase", "LuxC", "Caudal_act"], 150, random)
blosum62, alphabet = load_blosum62()


def one_hot(sequence):
    return torch.eye(len(alphabet))[[alphabet.index(letter) for letter in sequence]]


match_counts, gap_counts = torch.zeros(len(alphabet), len(alphabet)), torch.zeros(2)
for a, b, matches in known:
    match_counts += one_hot(a)[matches[:, 0]].T @ one_hot(b)[matches[:, 1]]
    skipped = np.diff([(-1, -1), *matches, (len(a), len(b))], axis=0) - 1
    gap_counts += torch.tensor([np.sum(skipped > 0), np.sum(skipped) - np.sum(skipped > 0)])

# %%
# Maximum likelihood
# ------------------
# The smooth score of a pair is the logarithm of a sum over all its alignments. Less the known alignment's score, it is
# that alignment's negative log-likelihood, which we minimise. ``restrict_turns`` makes each set of matches count once.
# We start from a guess that knows only whether two letters are equal. Two families are little to learn from, so a
# penalty keeps the matrix near that guess where they say little.

A, B = (pad_sequence([one_hot(pair[side]) for pair in known], batch_first=True) for side in (0, 1))
lengths = [(len(a), len(b)) for a, b, _ in known]
guess, guessed_gaps = 2 * torch.eye(len(alphabet)) - 0.5, torch.tensor([-3.0, -0.5])

weights, gaps = guess.clone().requires_grad_(), guessed_gaps.clone().requires_grad_()
optimizer = torch.optim.Adam([weights, gaps], lr=0.1)
for _ in range(80):
    optimizer.zero_grad()
    matrix = (weights + weights.T) / 2
    options = {"gap_open": gaps[0], "gap_extend": gaps[1], "mode": "global", "restrict_turns": True}
    totals = affine_alignment(A @ matrix @ B.mT, lengths=lengths, **options)
    loss = totals.sum() - (matrix * match_counts).sum() - gaps @ gap_counts
    (loss + 5 * (matrix - guess).square().sum()).backward()
    optimizer.step()
learnt = ((weights + weights.T) / 2).detach().numpy()

# %%
# Test on other families
# ----------------------
# We count how many of Pfam's matches the best alignment finds. For scale, we do the same with BLOSUM62, the standard
# matrix, which Henikoff and Henikoff (1992) drew from hundreds of families.

scorings = {
    "Guessed": (guess.numpy(), *guessed_gaps.tolist()),
    "Learnt": (learnt, *gaps.tolist()),
    "BLOSUM62": (blosum62, -11, -1),
}
firsts, seconds, truths = zip(*new, strict=True)
found = {}
for name, (matrix, gap_open, gap_extend) in scorings.items():
    options = {"alphabet": alphabet, "gap_open": gap_open, "gap_extend": gap_extend, "mode": "global"}
    paths, _ = cudtw.sequence_path(firsts, seconds, matrix, **options)
    right = sum(len({*map(tuple, path)} & {*map(tuple, truth)}) for path, truth in zip(paths, truths, strict=True))
    found[name] = 100 * right / sum(map(len, truths))
    print(f"{name}: {found[name]:.1f}% of the matches in other families found")

unequal = np.triu_indices(20, 1)
print(f"Correlation with BLOSUM62, for unequal letters: {np.corrcoef(learnt[unequal], blosum62[unequal])[0, 1]:.2f}")

# %%
# The learnt scores find more matches than the guess, though fewer than BLOSUM62's. They also rise with those, which the
# training never saw.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), width_ratios=(2, 3), layout="constrained")
left.bar_label(left.bar(list(found), list(found.values()), color=["0.6", "C0", "0.6"]), fmt="%.0f%%")
left.set(title="Alignments of other families", ylabel="Pfam's matches found (%)", ylim=(0, 100))
right.scatter(blosum62[unequal], learnt[unequal], s=18, alpha=0.4, label="a pair of different amino acids")
levels = np.unique(blosum62[unequal])
right.plot(levels, [learnt[unequal][blosum62[unequal] == level].mean() for level in levels], "C3", label="their mean")
right.set(title="The learnt matrix against the standard one", xlabel="score in BLOSUM62", ylabel="learnt score")
right.legend(loc="lower right")
save(figure, "substitutions")
