"""
Choose the number of clusters
=============================

k-means must be told how many clusters to find. The silhouette judges a clustering without knowing any classes: it is
near 1 if each series is much closer to its own cluster than to the next one.

The series are the Trace set (D. Roverso, UCR archive): four kinds of transient in a simulated power plant.
"""

# %%
# Try several numbers
# -------------------
# We scale each series to run from 0 to 1, as in the first lesson, and fit k-means once for each number of clusters. The
# adjusted Rand index compares the clusters with the true kinds. It is only a check, since a real job has no such truth.

import matplotlib.pyplot as plt
from sklearn.metrics import adjusted_rand_score

import cudtw
from cudtw.plot import plot_clusters
from examples._shared import load, save

X, kinds, _, _ = load("Trace")
X = cudtw.SeriesScaler("minmax").fit_transform(X)
distances = cudtw.cdist_dtw(X)

models, silhouettes = {}, {}
for count in range(2, 8):
    model = models[count] = cudtw.DTWKMeans(count, random_state=0).fit(X)
    silhouettes[count] = cudtw.silhouette_score(distances, model.labels_, metric="precomputed")
    agreement = adjusted_rand_score(kinds, model.labels_)
    print(f"{count} clusters: silhouette {silhouettes[count]:.2f}, adjusted Rand index {agreement:.2f}")

# %%
# Read the curve, and not only its peak
# -------------------------------------
# The silhouette is highest for 3 clusters, but 4 is almost level with it, and after that it falls. A near tie like this
# suggests that one cluster is made of two close relatives. So we keep each number that comes within 0.03 of the best.

candidates = [count for count, score in silhouettes.items() if score > max(silhouettes.values()) - 0.03]
print("Worth a look:", *candidates)

figure, ax = plt.subplots(figsize=(6.5, 3.2), layout="constrained")
ax.plot(list(silhouettes), list(silhouettes.values()), "o-")
ax.plot(candidates, [silhouettes[count] for count in candidates], "o", color="C3", markersize=10, label="worth a look")
ax.set(title="The silhouette of DTW k-means on Trace", xlabel="number of clusters", ylabel="silhouette")
ax.legend()
save(figure, "silhouettes")

# %%
# Look at the candidates
# ----------------------
# With 3 clusters, one of them holds two kinds of step: some have a ripple, and some do not. With 4, those part, and
# each cluster has a single shape. So 4 is the number to choose, and it does give exactly the true kinds.

figure, axes = plt.subplots(
    len(candidates), max(candidates), figsize=(11, 4.8), sharey=True, squeeze=False, layout="constrained"
)
for row, count in zip(axes, candidates, strict=True):
    plot_clusters(X, models[count].labels_, models[count].cluster_centers_, ax=row[:count])
    row[0].set_ylabel(f"With {count} clusters\nscaled value")
    for unused in row[count:]:
        unused.remove()
figure.suptitle("The series in colour, and their centres in black")
save(figure, "chosen_clusters")
