"""
Tell processes apart by when their outcome is known
===================================================

Two processes can have almost the same paths, and yet differ in how early those paths give their future away. The plain
signature kernel compares only the paths. The higher-order kernel also compares what their beginnings predict.

This lesson needs processes whose truth is known, so its data is simulated.
"""

# %%
# Two processes
# -------------
# Both wait, and then jump up or down with equal odds. In the telling process, a tiny first step goes the way of the
# jump. In the silent one, that step is a coin toss of its own. A bet on the first can be won, and one on the second
# cannot, so a test should not call them alike.

import matplotlib.pyplot as plt
import numpy as np

from cudtw import signature_two_sample_test
from examples._shared import save

random, count = np.random.default_rng(0), 50


def sample(is_telling):
    jump, toss = random.choice([-0.5, 0.5], (2, count))
    hint = 0.02 * (jump if is_telling else toss)
    return np.stack([np.zeros(count), hint, hint, hint, hint + jump], axis=1)


telling, silent, silent_too = sample(True), sample(False), sample(False)

# %%
# At full scale the two look the same. Only when the wait is magnified do the colours show the difference.

figure, axes = plt.subplots(2, 2, figsize=(9, 5), sharex=True, sharey="row", layout="constrained")
for (whole, close), (name, paths) in zip(axes.T, {"Telling": telling, "Silent": silent}.items(), strict=True):
    for sign, label, style in ((1, "jumps up", "C0-"), (-1, "jumps down", "C1--")):
        own = np.unique(paths[sign * paths[:, -1] > 0], axis=0).T
        whole.plot(own, style)[0].set_label(label)
        close.plot(own, style)
    whole.set_title(f"{name} process")
    close.set(title="The same, magnified", xlabel="time", xticks=range(5), ylim=(-0.02, 0.02))
axes[0, 0].legend()
figure.supylabel("value", fontsize="medium")
save(figure, "filtrations")

# %%
# Two tests
# ---------
# A small p-value says that two samples come from different processes. Only the higher-order kernel tells the telling
# process from the silent one. As a check, we also compare two samples of the silent process, where a p-value below 0.05
# should come up only once in twenty times.
#
# ``time_step`` makes it count when something becomes known. The hint is tiny, so the ``regularization`` must be too.

shared = {"add_time": True, "n_permutations": 99, "random_state": 0}
higher_order = {"higher_order": True, "regularization": 1e-5, "time_step": 0.5}
for name, paths in {"Telling against silent": telling, "Silent against silent": silent_too}.items():
    plain = signature_two_sample_test(paths, silent, **shared).pvalue
    higher = signature_two_sample_test(paths, silent, **shared, **higher_order).pvalue
    print(f"{name}: p-value {plain:.2f} with the plain kernel, {higher:.2f} with the higher-order one")
