"""
Differentiate through an alignment in JAX
=========================================

The probability of each match is the gradient of a smooth alignment's score. It can be differentiated once more, so a
loss may be any function of the alignment itself. This lesson learns a substitution matrix and gap costs that way.

The sequences are protein domains from the Pfam database (Mistry et al. 2021), with Pfam's alignments. We learn from
two families, and test on three others. This lesson needs the extra ``jax``.
"""

# %%
# Batches of one shape
# --------------------
# JAX compiles a function for each shape of its input. So we pad every sequence to 100 letters, and pass the true
# lengths beside them.

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import CenteredNorm

import cudtw
from cudtw.jax import affine_alignment_value_and_grad
from examples._shared import pfam_pairs, save

alphabet = "ILVMFYWCAGPSTNDEQKRH"  # with chemically similar amino acids side by side
random = np.random.default_rng(0)
known, new = pfam_pairs(["fn3", "RRM_1"], 1280, random), pfam_pairs(["Pkinase", "LuxC", "Caudal_act"], 150, random)


def padded(pairs):
    tokens, is_match = np.zeros((2, len(pairs), 100), int), np.zeros((len(pairs), 100, 100), bool)
    for place, (a, b, matches) in enumerate(pairs):
        for side, sequence in enumerate((a, b)):
            tokens[side, place, : len(sequence)] = [alphabet.index(letter) for letter in sequence]
        is_match[place, *matches.T] = True
    return *tokens, np.array([(len(a), len(b)) for a, b, _ in pairs]), is_match


# %%
# A loss on the alignment
# -----------------------
# The loss is the share of Pfam's matches that the smooth alignment is expected to miss. The matrix is kept symmetric,
# and the gaps negative. Each step of training is one of RMSProp, on 16 pairs.


def scoring(parameters):
    gap_open, gap_extend = -jnp.exp(parameters["gaps"])
    return (parameters["matrix"] + parameters["matrix"].T) / 2, {"gap_open": gap_open, "gap_extend": gap_extend}


def missed(parameters, a, b, lengths, is_match):
    matrix, gaps = scoring(parameters)
    scores = matrix[a[:, :, None], b[:, None]]
    found = affine_alignment_value_and_grad(scores, mode="global", restrict_turns=True, lengths=lengths, **gaps).grad
    return 1 - (found * is_match).sum() / is_match.sum()


@jax.jit
def step(parameters, squares, batch):
    loss, slopes = jax.value_and_grad(missed)(parameters, *batch)
    squares = jax.tree.map(lambda square, slope: 0.9 * square + 0.1 * slope**2, squares, slopes)
    moves = jax.tree.map(lambda slope, square: 0.05 * slope / jnp.sqrt(square + 1e-7), slopes, squares)
    return jax.tree.map(jnp.subtract, parameters, moves), squares, loss


guess = {"matrix": 2 * jnp.eye(len(alphabet)) - 0.5, "gaps": jnp.log(jnp.array([3.0, 0.5]))}
learnt, squares, losses = guess, jax.tree.map(jnp.zeros_like, guess), []
for first in range(0, len(known), 16):
    learnt, squares, loss = step(learnt, squares, padded(known[first : first + 16]))
    losses.append(100 * loss.item())

# %%
# Test on other families
# ----------------------
# The learnt numbers work in the ordinary aligner too. We count how many of Pfam's matches its best alignments find.

firsts, seconds, truths = zip(*new, strict=True)
for name, parameters in {"Before": guess, "After": learnt}.items():
    matrix, gaps = jax.device_get(scoring(parameters))
    paths, _ = cudtw.sequence_path(firsts, seconds, matrix, alphabet=alphabet, mode="global", **gaps)
    right = sum(len({*map(tuple, path)} & {*map(tuple, truth)}) for path, truth in zip(paths, truths, strict=True))
    print(f"{name} training: {right / sum(map(len, truths)):.1%} of the matches in other families found")

# %%
# The guess knew only whether two letters are equal. The learnt matrix has red blocks along its diagonal, where similar
# amino acids stand in for each other: the oily I, L and V, for example, and the ring-shaped F and Y.

figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4.4), layout="constrained")
left.plot(losses)
left.set(title="The loss on each batch", xlabel="step", ylabel="Pfam's matches missed (%)", ylim=(0, None))
figure.colorbar(right.imshow(matrix, cmap="RdBu_r", norm=CenteredNorm()), ax=right, label="score")
right.set_xticks(range(len(alphabet)), alphabet)
right.set_yticks(range(len(alphabet)), alphabet)
right.set(title="The learnt matrix", xlabel="amino acid", ylabel="amino acid")
save(figure, "protein_matrix")
