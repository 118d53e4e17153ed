"""
Cluster and classify: a first look
==================================

This is what ``make demo`` runs. It groups series by their shape, and then learns to recognise movements and voices.
The estimators work like scikit-learn's, and use a GPU if there is one and the job is large enough to gain by it.

The sets are Trace (D. Roverso, UCR archive), BasicMotions (UEA archive) and JapaneseVowels (M. Kudo, J. Toyama and
M. Shimbo, UCI repository).
"""

# %%
# Where it runs
# -------------
# `cudtw.show_config` names the device. If that is not a GPU, it says why.

import time

import matplotlib.pyplot as plt
from sklearn.metrics import adjusted_rand_score

import cudtw
from cudtw.plot import plot_clusters
from examples._shared import load, save

cudtw.show_config()

# %%
# Cluster by shape
# ----------------
# Trace has four kinds of transient from a simulated power plant, each of which may come early or late. Soft-DTW
# compares two series after lining them up in time, so k-means with it groups them by shape and not by timing.
#
# Scaling decides what counts as a difference. These series come with variance 1, which makes the height of a step
# depend on when it happens, and that hides the small ripple that tells two of the kinds apart. So we first scale each
# series to run from 0 to 1. The smoothing ``gamma`` is in the units of squared differences, which are then small.
#
# The adjusted Rand index is 1 if the clusters are exactly the four kinds, which k-means never sees. The times include
# compiling, which only the first run on a machine has to do.

X, kinds, _, _ = load("Trace")
X = cudtw.SeriesScaler("minmax").fit_transform(X)

start = time.perf_counter()
kmeans = cudtw.SoftDTWKMeans(4, gamma=0.01, random_state=0).fit(X)
print(f"Trace: soft-DTW k-means on {len(X)} series took {time.perf_counter() - start:.1f} s")
print(f"  adjusted Rand index {adjusted_rand_score(kinds, kmeans.labels_):.2f}")

# %%
# Each cluster holds one shape at many different times. Its centre is an average that keeps that shape sharp.

figure, axes = plt.subplots(2, 2, figsize=(9, 5), sharex=True, sharey=True, layout="constrained")
plot_clusters(X, kmeans.labels_, kmeans.cluster_centers_, ax=axes.ravel())
for ax in axes.flat:
    ax.set_ylabel("scaled value")
    ax.label_outer()
figure.suptitle("Soft-DTW k-means on Trace: the series in colour, and their centres in black")
save(figure, "clusters")

# %%
# Classify series with several channels
# -------------------------------------
# BasicMotions has a smart watch's six sensors during four activities. JapaneseVowels has nine speakers, in series of
# unequal lengths. A support vector machine on the signature kernel takes both as they are.

for name in ("BasicMotions", "JapaneseVowels"):
    X, y, X_test, y_test = load(name)
    start = time.perf_counter()
    is_right = cudtw.SignatureKernelSVC().fit(X, y).predict(X_test) == y_test
    print(f"{name}: a signature-kernel SVM on {len(X)} series took {time.perf_counter() - start:.1f} s")
    print(f"  {is_right.sum()} of {len(is_right)} new series right ({is_right.mean():.1%})")
