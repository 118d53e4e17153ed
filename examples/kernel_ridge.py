"""
Predict a number from a path
============================

Kernel ridge regression needs only a kernel, so with the signature kernel it works on paths of any length. This lesson
estimates how strongly a wrist is accelerated from how it turns, which a different sensor measures.

The series are the BasicMotions set (UEA archive): a smart watch's three accelerometers and three gyroscopes, worn
while standing, walking, running and playing badminton.
"""

# %%
# Stretches of unequal lengths
# ----------------------------
# We cut stretches of 20 to 40 points from the recordings, at random. The input is the gyroscopes' path. The target is
# the root mean square of the acceleration in that stretch. The new stretches come from other recordings.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from cudtw import SeriesResampler, SignatureGram
from examples._shared import load, save

random = np.random.default_rng(0)


def cut(recordings):
    paths, targets = [], []
    for recording in recordings.repeat(4, axis=0):
        length = random.integers(20, 41)
        stretch = recording[random.integers(len(recording) - length) :][:length]
        paths.append(stretch[:, 3:])
        targets.append(np.sqrt(np.mean(stretch[:, :3] ** 2)))
    return paths, np.array(targets)


recordings, _, new_recordings, _ = load("BasicMotions")
(X, y), (X_test, y_test) = cut(recordings), cut(new_recordings)

# %%
# Two models
# ----------
# What matters here is how much a path shakes, which its signature shows only with ``lead_lag=True``. These paths also
# differ greatly in size, and the default kernel would find each large one unlike all others. So we take the signature's
# first four levels, and normalise each level on its own.
#
# `cudtw.SignatureGram` computes the kernels once, and the search for the ridge's ``alpha`` then cuts that matrix. For
# comparison, a linear model gets the points themselves, resampled to one length.

kernel = SignatureGram(static_kernel="linear", solver="truncated", depth=4, normalize="levels", lead_lag=True)
ridge = GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": np.logspace(-3, 1, 5)})
predictions = {"Signature kernel": make_pipeline(kernel, ridge).fit(X, y).predict(X_test)}

flat, flat_test = (SeriesResampler(30).fit_transform(paths).reshape(len(paths), -1) for paths in (X, X_test))
predictions["Linear, on the points"] = RidgeCV(np.logspace(0, 5, 6)).fit(flat, y).predict(flat_test)

for name, predicted in predictions.items():
    print(f"{name}: R^2 {r2_score(y_test, predicted):z.2f} on new stretches")

# %%
# A stretch may start at any moment of a stride, so no point of it means anything by its position, and the linear model
# fails. The signature describes the stretch as a whole, and its predictions follow the diagonal.

figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharex=True, sharey=True, layout="constrained")
for ax, (name, predicted) in zip(axes, predictions.items(), strict=True):
    ax.axline((0, 0), slope=1, color="0.6", label="a perfect prediction")
    ax.scatter(y_test, predicted, s=14, alpha=0.7, label="a new stretch")
    ax.set(title=f"{name}: $R^2$ = {r2_score(y_test, predicted):z.2f}", xlabel="measured acceleration")
axes[0].set_ylabel("predicted from the gyroscopes")
axes[0].legend(loc="upper left")
save(figure, "kernel_ridge")
