"""
Compare paths by the signature kernel
=====================================

A series with several channels traces a path through space. The path's signature describes how the channels move
together, and in what order. The signature kernel says how alike two signatures are, without computing either.

The series are from the JapaneseVowels set (M. Kudo, J. Toyama and M. Shimbo, UCI repository). Each is one speaker
saying the vowels "ae", as 7 to 29 frames of 12 numbers that describe the sound's spectrum.
"""

# %%
# Paths and their Gram matrix
# ---------------------------
# We begin with three speakers and two channels, so that the paths can be drawn. The Gram matrix holds the kernel of
# each pair of paths. With ``normalize=True`` it is 1 for equal paths. A signature sees only a path's movements, so
# ``basepoint=True`` starts each path at the origin, which makes its position count too. The RBF kernel compares single
# points by their distance.

import matplotlib.pyplot as plt
import numpy as np

import cudtw
from examples._shared import load, save

X, y, X_test, y_test = load("JapaneseVowels")
speakers, count = ["1", "2", "3"], 15
paths = np.concatenate([X[y == speaker][:count, :, :2] for speaker in speakers])

gram = cudtw.signature_gram(paths, static_kernel="rbf", basepoint=True, normalize=True)

speaker_of = np.repeat(speakers, count)
is_same = speaker_of[:, None] == speaker_of
print(f"Mean kernel within a speaker: {gram[is_same & ~np.eye(len(gram), dtype=bool)].mean():.2f}")
print(f"Mean kernel between speakers: {gram[~is_same].mean():.2f}")

# %%
# The paths of one speaker are alike, so the matrix has a bright block for each speaker.

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
for number, speaker in enumerate(speakers):
    own = paths[speaker_of == speaker][:4]
    lines = left.plot(own[:, :, 0].T, own[:, :, 1].T, color=f"C{number}")
    left.plot(*own[:, 0].T, "o", color=f"C{number}")
    lines[0].set_label(f"speaker {speaker}")
left.set(title="Spoken vowels as paths, each from its dot", xlabel="first channel", ylabel="second channel")
left.margins(y=0.15)
left.legend(loc="lower center", ncols=3)
figure.colorbar(right.imshow(gram), ax=right, label="normalised kernel")
middles, names = count * (np.arange(len(speakers)) + 0.5) - 0.5, [f"speaker {speaker}" for speaker in speakers]
right.set_xticks(middles, names)
right.set_yticks(middles, names, rotation=90, va="center")
right.set_title(f"The signature kernels of {len(paths)} paths")
save(figure, "signature")

# %%
# Name the speaker
# ----------------
# `cudtw.SignatureKernelSVC` is a support vector machine on such a matrix. It scales the channels and chooses the
# kernel's settings from the data. Here it gets all nine speakers and all twelve channels.

model = cudtw.SignatureKernelSVC().fit(X, y)
print(f"Signature-kernel SVM: {model.score(X_test, y_test):.1%} of {len(X_test)} new utterances right")
