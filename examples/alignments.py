"""
Align two series
================

Dynamic time warping (DTW) compares two series that have the same shape but not the same timing. It matches each point
of one series with a point of the other, in order, so that the matched points are as close as they can be.

The series are the outlines of two leaves of one species, from the OSULeaf set (A. Gandhi, UCR archive). Each outline
has been unrolled into a series, in which a peak is the tip of a lobe.
"""

# %%
# The best path
# -------------
# `cudtw.dtw_path` gives the pairs of matched points, which are called the path, and the distance along it. The
# Euclidean distance compares points at equal positions, so it takes these two leaves to be very different.

import matplotlib.pyplot as plt
import numpy as np

import cudtw
from cudtw.plot import plot_cost_matrix, plot_warping
from examples._shared import load, save

leaves = load("OSULeaf")[0]
x, y = leaves[33], leaves[174]

path, distance = cudtw.dtw_path(x, y)
print(f"Euclidean distance: {np.linalg.norm(x - y):.2f}")
print(f"DTW distance: {distance:.2f}")

# %%
# On the left, grey lines join the matched points: peak goes with peak, and valley with valley. On the right is the cost
# of matching each point of ``x`` with each point of ``y``. The path crosses this matrix from corner to corner, and
# keeps to the light cells, where the cost is low.

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.7), width_ratios=(2.1, 1), layout="constrained")
plot_warping(x, y, path, ax=left)
left.set_title("DTW aligns two leaves' outlines", loc="left")
plt.setp(left.lines, linewidth=2.2)
left.legend(
    ["matches", "leaf x", "leaf y"], loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderaxespad=0
)
left.set_xlabel("position along the outline")
left.spines[["left", "top", "right"]].set_visible(False)
plot_cost_matrix(x, y, path, ax=right)
right.set(title="The cheapest path", xlabel="position in y", ylabel="position in x")
save(figure, "warping")

# %%
# Undo the warping
# ----------------
# `cudtw.dtw_warp` moves ``x`` onto the axis of ``y``. After that the two can be compared point by point, and the shaded
# area between them almost vanishes.

warped = cudtw.dtw_warp(x, y)
print(f"Euclidean distance after warping: {np.linalg.norm(warped - y):.2f}")

figure, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True, layout="constrained")
for ax, series, title in zip(axes, (x, warped), ("As recorded", "With x warped onto y"), strict=True):
    ax.fill_between(range(len(y)), series[:, 0], y[:, 0], color="0.88")
    ax.plot(series, label="x")
    ax.plot(y, label="y")
    ax.set(title=title, xlabel="position along the outline")
axes[0].set_ylabel("standardised value")
axes[1].legend(loc="upper right", ncols=2)
save(figure, "warped")
