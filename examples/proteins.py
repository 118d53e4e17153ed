"""
Align two proteins
==================

The Smith-Waterman algorithm finds the stretches of two sequences that match best, with gaps where one has letters
that the other lacks. Its smooth form weighs all alignments, and so also says how sure each match is.

The sequences are two fibronectin type III domains from the Pfam database (Mistry et al. 2021). Pfam's own alignment
of the whole family tells us which matches are right.
"""

# %%
# The best local alignment
# ------------------------
# BLOSUM62 (Henikoff and Henikoff 1992) scores each pair of amino acids. A gap costs 11 for its first letter and 1 for
# each further one. In the path, -1 stands for a gap.

import matplotlib.pyplot as plt
from matplotlib.colors import PowerNorm

import cudtw
from examples._shared import load_blosum62, load_family, pfam_pair, save

blosum62, alphabet = load_blosum62()
family = load_family("fn3")
a, b, pfam_matches = pfam_pair(family[0], family[1])
gaps = {"gap_open": -11, "gap_extend": -1}

path, score = cudtw.sequence_path(a, b, blosum62, alphabet=alphabet, **gaps)
print(f"Best score: {score:.0f}")
for letters, places in zip((a, b), path.T, strict=True):
    print("".join("-" if place < 0 else letters[place] for place in places))

# %%
# How sure is each match?
# -----------------------
# At a positive ``temperature``, each alignment has a weight that grows with its score. The gradient of the smooth score
# is then the probability of each match. BLOSUM62 is in units of half a bit, and a temperature of 2 is a little sharper
# than the 2.9 that would turn those units back into odds.

scores = cudtw.substitution_scores(a, b, blosum62, alphabet)
probabilities = cudtw.affine_alignment_value_and_grad(scores, temperature=2.0, restrict_turns=True, **gaps).grad

matches = path[(path >= 0).all(axis=1)]
is_right = (matches[:, None] == pfam_matches).all(axis=2).any(axis=1)
sureness = probabilities[*matches.T]
print(f"Matches that Pfam has too: {is_right.sum()}, of mean probability {sureness[is_right].mean():.2f}")
print(f"Other matches: {(~is_right).sum()}, of mean probability {sureness[~is_right].mean():.2f}")

# %%
# The best path runs along the dark diagonals, and jumps at each gap. Near the gaps the colour fades and spreads,
# because other alignments are almost as good. That is also where the path tends to differ from Pfam's.

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
image = left.imshow(probabilities, origin="lower", cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto")
left.plot(matches[:, 1], matches[:, 0], color="C3", linewidth=1, label="best local alignment")
left.set(title="Two fibronectin domains", xlabel="position in the second", ylabel="position in the first")
left.legend(loc="upper left")
figure.colorbar(image, ax=left, label="probability of the match")
right.bar(matches[is_right, 0], sureness[is_right], color="C0", label="as in Pfam")
right.bar(matches[~is_right, 0], sureness[~is_right], color="C1", label="not as in Pfam")
right.set(
    title="The matches of the best alignment", xlabel="position in the first", ylabel="probability", ylim=(0, 1.15)
)
right.legend(loc="upper right", ncols=2)
save(figure, "proteins")
