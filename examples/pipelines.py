"""
Feed scikit-learn's estimators
==============================

Many of scikit-learn's estimators take a matrix of distances or kernels in place of features. This lesson turns series
of unequal lengths, with gaps, into such matrices, and hands those to four estimators.

The series are from the JapaneseVowels set (M. Kudo, J. Toyama and M. Shimbo, UCI repository). Each is one speaker
saying the vowels "ae", as 7 to 29 frames of 12 numbers that describe the sound's spectrum.
"""

# %%
# Prepare the series
# ------------------
# We take the first four speakers, and drop a tenth of the values, to show how gaps are handled. NaN marks both a
# missing value and the padding after a short series. The imputer fills the first kind, and leaves the second.
#
# The resampler then gives all series one length, or the long ones would be far from everything. If level and scale
# meant nothing, a `cudtw.SeriesScaler` would go here too, but they are much of what tells voices apart.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.cluster import AgglomerativeClustering, SpectralClustering
from sklearn.decomposition import KernelPCA
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from cudtw import DTWDistances, GAKGram, SeriesImputer, SeriesResampler
from examples._shared import load, save

X, y, X_test, y_test = load("JapaneseVowels")
speakers = ["1", "2", "3", "4"]
is_kept, is_kept_test = np.isin(y, speakers), np.isin(y_test, speakers)
X, y, X_test, y_test = X[is_kept], y[is_kept], X_test[is_kept_test], y_test[is_kept_test]

random = np.random.default_rng(0)
for series in (X, X_test):
    series[random.random(series.shape) < 0.1] = np.nan

prepare = [SeriesImputer(), SeriesResampler()]

# %%
# Cluster
# -------
# `cudtw.DTWDistances` gives the DTW distance between each two series. Other estimators need a kernel, which DTW does
# not give. The global alignment kernel (GAK) does, by summing over all alignments, and `cudtw.GAKGram` computes it.
#
# The adjusted Rand index compares the clusters with the speakers. It is 1 if they agree, and near 0 for chance.

for matrix, clusterer in (
    (DTWDistances(), AgglomerativeClustering(4, metric="precomputed", linkage="average")),
    (GAKGram(), SpectralClustering(4, affinity="precomputed", random_state=0)),
):
    labels = make_pipeline(*prepare, matrix, clusterer).fit_predict(X)
    print(f"{type(clusterer).__name__}: adjusted Rand index {adjusted_rand_score(y, labels):.2f}")

# %%
# Classify
# --------
# A pipeline remembers its training series, and compares new series with those.

model = make_pipeline(*prepare, GAKGram(), SVC(kernel="precomputed")).fit(X, y)
print(f"SVC: {model.score(X_test, y_test):.1%} of {len(X_test)} new series right")

# %%
# Embed
# -----
# Kernel PCA turns each series into a point. It is not told who speaks, and yet the speakers fall into regions of their
# own. Speaker 1 stands well apart, while the other three touch.

points = make_pipeline(*prepare, GAKGram(), KernelPCA(2, kernel="precomputed")).fit_transform(X)

figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
for speaker, marker in zip(speakers, "os^D", strict=True):
    ax.scatter(*points[y == speaker].T, marker=marker, alpha=0.8, label=f"speaker {speaker}")
ax.set(
    title="Spoken vowels, by kernel PCA on the global alignment kernel",
    xlabel="first component",
    ylabel="second component",
)
ax.legend()
save(figure, "gak")
