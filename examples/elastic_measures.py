"""
Choose an elastic measure
=========================

DTW may stretch a series as far as it likes, for nothing. Other elastic measures charge for stretching, or leave out
the points that do not fit. This lesson shows how four of them align one pair, and then how well each classifies.

The series are outlines of leaves, from the OSULeaf set (A. Gandhi, UCR archive).
"""

# %%
# One pair, four alignments
# -------------------------
# Each measure has a name, and its own parameters go in ``metric_params``. They are in the units of the data, which here
# has a standard deviation of 1. We keep every third point, so that each link can be seen.

import matplotlib.pyplot as plt

import cudtw
from cudtw.plot import plot_warping
from examples._shared import load, save

X, y, X_test, y_test = load("OSULeaf")
X, X_test = X[:, ::3], X_test[:, ::3]
first, second = X[0], X[1]

measures = {
    "dtw": ({}, "stretching is free"),
    "adtw": ({"warp_penalty": 2.0}, "each stretch has a fixed price"),
    "msm": ({"c": 1.0}, "points are moved, split or merged"),
    "lcss": ({"epsilon": 0.25}, "only close points are matched"),
}

# %%
# DTW matches single points with long runs, which shows as fans of links. Amerced DTW (ADTW) and move-split-merge (MSM)
# pay for each such step, so their links stay more nearly parallel. The longest common subsequence (LCSS) leaves points
# unmatched where the two leaves differ.

figure, axes = plt.subplots(2, 2, figsize=(9, 4.6), sharex=True, layout="constrained")
for ax, (metric, (parameters, idea)) in zip(axes.flat, measures.items(), strict=True):
    path, distance = cudtw.alignment_path(first, second, metric, metric_params=parameters)
    plot_warping(first, second, path, max_links=len(path), ax=ax).get_legend().remove()
    ax.set(title=f"{metric.upper()}: {idea}", xlabel="")
figure.supxlabel("position along the outline", fontsize="medium")
save(figure, "elastic")

# %%
# Which one is best?
# ------------------
# That depends on the data, so measure it. Here each new leaf gets the species of the nearest training leaf. A band of
# radius 0 allows no warping, and turns DTW into the Euclidean distance. On these leaves, the measures that restrain the
# warping beat both extremes.

rigid = cudtw.DTWNeighborsClassifier(1, sakoe_chiba_radius=0)
accuracies = {"Euclidean": rigid.fit(X, y).score(X_test, y_test)}
for metric, (parameters, _) in measures.items():
    model = cudtw.DTWNeighborsClassifier(1, metric=metric, metric_params=parameters)
    accuracies[metric.upper()] = model.fit(X, y).score(X_test, y_test)
for name, accuracy in accuracies.items():
    print(f"{name}: {accuracy:.1%} of new leaves right")

figure, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
ax.bar_label(ax.barh(list(accuracies), [100 * share for share in accuracies.values()]), fmt="%.0f%%", padding=3)
ax.set(title="Naming a leaf's species by its nearest neighbour", xlabel="new leaves right (%)", xlim=(0, 100))
ax.invert_yaxis()
save(figure, "elastic_accuracy")
