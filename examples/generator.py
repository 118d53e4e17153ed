"""
Fit a generator of series
=========================

The maximum mean discrepancy (MMD) measures how far two samples are from having one distribution. With the signature
kernel, the samples can be paths. The MMD has a gradient, so it can train a generator, with no second network as critic.

The series are the ItalyPowerDemand set (UCR archive): the demand for electricity in each hour of 1,096 days. This
lesson needs the extra ``torch``.
"""

# %%
# The data and the generator
# --------------------------
# We train on the archive's larger part, and keep its 67 other days to compare with. Paths that swing widely have huge
# signature kernels, so we halve the values. The generator is a small network that turns 4 random numbers into a day.

import matplotlib.pyplot as plt
import torch
from torch import nn

import cudtw
from cudtw.torch import SignatureMMD
from examples._shared import load, save

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
held_out, _, days, _ = load("ItalyPowerDemand")
held_out, days = torch.tensor(held_out) / 2, torch.tensor(days, device=device) / 2

generator = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 24), nn.Unflatten(1, (24, 1))).to(device)


def generate(count):
    return generator(torch.randn(count, 4, device=device))


before = generate(len(held_out)).detach().cpu()

# %%
# Training
# --------
# Each step compares a batch of generated days with a batch of real ones. A signature ignores when things happen and
# where a path starts. Both matter here, so we add time as a channel, and start each path at the origin.

kernel = {"static_kernel": "rbf", "add_time": True, "end_time": 4.0, "basepoint": True, "normalize": True}
loss = SignatureMMD(**kernel)
optimizer = torch.optim.Adam(generator.parameters(), lr=0.02)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 200)
for _ in range(schedule.T_max):
    optimizer.zero_grad()
    loss(generate(32), days[torch.randint(len(days), (32,))]).backward()
    optimizer.step()
    schedule.step()

after = generate(len(held_out)).detach().cpu()

# %%
# Can a test tell them apart?
# ---------------------------
# The two-sample test shuffles the days between the two samples, to see how large the MMD gets by chance. A small
# p-value means that the generated days can be told from the real ones.

for name, sample in {"Before": before, "After": after}.items():
    mmd2, pvalue = cudtw.signature_two_sample_test(sample, held_out, random_state=0, **kernel)
    print(f"{name} training: MMD^2 {mmd2:.3f}, p-value {pvalue:.3f}")

# %%
# The generator has learnt the low of the night and the peak of the morning. It has also learnt that days differ most in
# the evening.

figure, axes = plt.subplots(1, 3, figsize=(11, 3.3), sharey=True, layout="constrained")
samples = {"Generated, before training": before, "Generated, after training": after, "Real days, held out": held_out}
for ax, (title, sample), color in zip(axes, samples.items(), ("0.5", "C3", "C0"), strict=True):
    ax.plot(2 * sample[:, :, 0].T, color=color, alpha=0.35, linewidth=0.8)
    ax.set(title=title, xlabel="hour", xticks=range(0, 24, 6))
axes[0].set_ylabel("standardised demand")
save(figure, "generator")
