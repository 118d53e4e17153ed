"""
Soft-DTW, and averages that keep their shape
============================================

DTW takes the one best path. Soft-DTW gives every path a weight, which is greater the cheaper the path is. That makes
it a smooth function of the series, so it can be minimised by following its gradient.

The series are outlines of leaves, from the OSULeaf set (A. Gandhi, UCR archive).
"""

# %%
# What gamma does
# ---------------
# The expected alignment says how likely each pair of points is to be matched. With a small ``gamma`` it is DTW's path.
# As ``gamma`` grows, dearer paths count too, and the alignment spreads and straightens.

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import PowerNorm

import cudtw
from examples._shared import load, save

X, species, _, _ = load("OSULeaf")
X = X[:, ::3]
x, y = X[33], X[174]

figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), sharey=True, layout="constrained")
for ax, gamma in zip(axes, (0.01, 1, 100), strict=True):
    alignment = cudtw.soft_dtw_alignment(x, y, gamma=gamma).alignment
    print(f"gamma {gamma}: {np.sum(alignment > 0.01)} pairs of points have a chance above 1%")
    image = ax.imshow(alignment, origin="lower", cmap="Reds", norm=PowerNorm(0.5, 0, 1))
    ax.set(title=f"gamma = {gamma}", xlabel="position in y")
axes[0].set_ylabel("position in x")
figure.colorbar(image, ax=axes, label="probability of the match", shrink=0.85)
save(figure, "soft_alignment")

# %%
# The average of a class
# ----------------------
# The lobes of these leaves lie at different positions, so a mean taken point by point flattens them. A barycenter is
# the series that is nearest to all the others under an elastic measure.

leaves = X[species == species[33]]
averages = {
    "Pointwise mean": leaves.mean(axis=0),
    "DTW barycenter": cudtw.dtw_barycenter(leaves),
    "Soft-DTW barycenter": cudtw.soft_dtw_barycenter(leaves, gamma=1.0),
}
for name, average in averages.items():
    print(f"{name}: mean DTW distance to the leaves {cudtw.dtw(average, leaves).mean():.2f}")

# %%
# Both barycenters look like a leaf. DTW's is the nearest by its own measure, but it has sharp kinks, where one of its
# points stands for many. Soft-DTW's is smooth.

figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), sharey=True, layout="constrained")
for ax, (name, average) in zip(axes, averages.items(), strict=True):
    members = ax.plot(leaves[:, :, 0].T, color="0.8", linewidth=0.6)
    (line,) = ax.plot(average, color="C3", linewidth=2)
    ax.set(title=name, xlabel="position along the outline")
axes[0].set_ylabel("standardised value")
figure.legend(
    [members[0], line], [f"{len(leaves)} leaves of one species", "their average"], loc="outside lower center", ncols=2
)
save(figure, "barycenters")
