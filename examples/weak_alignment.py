"""
Learn from labels that are not aligned
======================================

It is much easier to note who spoke in what order than to mark each moment of a recording. This lesson learns to name
the speaker of each frame from the order alone. The loss is general DTW, which lets us say how a path may move.

The recordings are made by joining utterances of the JapaneseVowels set (M. Kudo, J. Toyama and M. Shimbo, UCI
repository), in which nine speakers each say the same two vowels. This lesson needs the extra ``torch``.
"""

# %%
# Recordings and scripts
# ----------------------
# A recording's script lists its speakers in order, and gives each turn an equal share of the frames. Real turns last
# from 7 to 29 frames, so the script drifts away from the truth. We keep the true speakers only to judge the result.

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import cudtw
from cudtw.torch import Align
from examples._shared import load, save

device = "cuda" if torch.cuda.is_available() else "cpu"
random = np.random.default_rng(0)
torch.manual_seed(0)
X, y, X_test, y_test = load("JapaneseVowels")
mean, deviation = np.nanmean(X, axis=(0, 1)), np.nanstd(X, axis=(0, 1))


def join(utterances, names):
    """The frames of one recording, its script, and who really speaks in each frame."""
    is_frame, speakers = ~np.isnan(utterances[:, :, 0]), names.astype(int) - 1
    frames = (utterances[is_frame] - mean) / deviation
    script = speakers[np.arange(len(frames)) * len(speakers) // len(frames)]
    return torch.tensor(frames), torch.tensor(script), torch.tensor(speakers.repeat(is_frame.sum(axis=1)))


recordings = [join(X[turns], y[turns]) for turns in random.permutation(len(X)).reshape(6, 45)]
lengths = [(len(frames), len(script)) for frames, script, _ in recordings]
frames, scripts, truths = (pad_sequence(part, batch_first=True).to(device) for part in zip(*recordings, strict=True))
is_frame = frames.any(dim=2)
print(f"The scripts are right in {(scripts == truths)[is_frame].float().mean():.0%} of the frames")

# %%
# Two losses
# ----------
# The model gives each frame a probability for each speaker. From that comes a matrix: the cost of matching frame ``i``
# with place ``j`` of the script is the cross-entropy with that place's speaker. The usual loss trusts the script's
# timing, and so takes the matrix's diagonal. The aligned loss takes all the paths through it, by soft-DTW.
#
# With DTW's own steps, a path could rush through most of the script in a single frame. The steps (1, 1), (2, 1) and (1,
# 2) keep the pace between half and twice the script's. A long step skips a cell, so we weigh each step by the ground
# that it covers, or skipping would be a saving.

slopes = {"steps": [(1, 1), (2, 1), (1, 2)], "step_weights": [2, 3, 3]}
aligned = Align(**slopes)
losses = {
    "Frame by frame": lambda costs: costs.diagonal(dim1=1, dim2=2)[is_frame].mean(),
    "Aligned": lambda costs: aligned(costs, lengths=lengths),
}


def cost_matrix(model, frames, script):
    return -model(frames).log_softmax(dim=-1) @ nn.functional.one_hot(script, 9).float().mT


models = {}
new_frames, _, new_truth = join(X_test, y_test)
for name, loss in losses.items():
    model = nn.Linear(12, 9).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(60):
        optimizer.zero_grad()
        loss(cost_matrix(model, frames, scripts)).backward()
        optimizer.step()
    models[name] = model.cpu().requires_grad_(False)
    print(f"{name}: {(model(new_frames).argmax(dim=1) == new_truth).float().mean():.1%} of new frames right")

# %%
# Align a new recording
# ---------------------
# With ``gamma=0`` the same steps give the one best path. It stays within the region that its slopes allow, and runs
# through the light blocks, where the model hears the speaker that the script names. That moves the changes of speaker
# to about the right frames.

turns = random.choice(len(X_test), 12, replace=False)
recording, script, truth = join(X_test[turns], y_test[turns])
costs = cost_matrix(models["Aligned"], recording, script).numpy()
rows, columns = cudtw.expected_alignment(costs, gamma=0, **slopes).alignment.nonzero()
timed_script = script[np.interp(range(len(script)), rows, columns).round().astype(int)]

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
figure.colorbar(
    left.imshow(costs.T, origin="lower", cmap="Greys", vmax=15, aspect="auto"), ax=left, label="cost", extend="max"
)
corners = (len(costs) - 1) * np.array([[0, 2, 3, 1, 0], [0, 1, 3, 2, 0]]) / 3
left.plot(*corners, "--", color="C0", label="slopes from 1/2 to 2")
left.plot(rows, columns, color="C3", linewidth=2, label="best path")
left.set(title="A path with limited slopes", xlabel="frame of the recording", ylabel="place in the script")
left.legend(loc="lower right", framealpha=1)
for height, speakers in enumerate((truth, timed_script, script)):
    right.imshow(
        speakers[None],
        cmap="tab10",
        vmin=0,
        vmax=9,
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(truth), height - 0.4, height + 0.4),
    )
right.set_yticks(range(3), ["the truth", "the script,\naligned", "the script"])
right.set(title="Who speaks when, with a colour for each speaker", xlabel="frame of the recording", ylim=(-0.6, 2.6))
save(figure, "steps")
