"""
Train a forecaster with soft-DTW
================================

Squared error punishes a forecast that has the right shape at the wrong time. When the timing cannot be known, a model
trained on it learns a blur of all the possible times. Soft-DTW forgives a shift in time, so its model keeps the shape.

The series are the Trace set (D. Roverso, UCR archive): transients in a simulated power plant. They change abruptly, at
a time that their start hardly gives away. This lesson needs the extra ``torch``.
"""

# %%
# The model
# ---------
# We keep every second point. A small network sees the first 25 of them, and gives all the rest at once. Its last layer
# starts at 0, so that training starts from a flat line and not from noise.

import matplotlib.pyplot as plt
import torch
from torch import nn

import cudtw
from cudtw.torch import SoftDTW
from examples._shared import load, save

device = "cuda" if torch.cuda.is_available() else "cpu"
X, _, X_test, classes = load("Trace")
known, new = torch.tensor(X[:, ::2], device=device), torch.tensor(X_test[:, ::2])
seen, horizon = 25, known.shape[1] - 25


def trained(loss):
    torch.manual_seed(0)
    last = nn.Linear(64, horizon)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    model = nn.Sequential(nn.Flatten(), nn.Linear(seen, 64), nn.Tanh(), last, nn.Unflatten(1, (horizon, 1))).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(300):
        optimizer.zero_grad()
        loss(model(known[:, :seen]), known[:, seen:]).backward()
        optimizer.step()
    return model.cpu()


# %%
# Two losses
# ----------
# `cudtw.torch.SoftDTW` takes the place of any other loss. Each model wins by the kind of measure that it was trained
# on. The roughness is the sum of a curve's steps up and down, and the real series have noise that adds to theirs.
#
# Leave ``divergence`` off for a job like this. It subtracts the forecast's soft-DTW with itself, which is greater for a
# jagged curve, and here that makes the forecasts saw-toothed.

forecasts, truth = {}, new[:, seen:]
for name, loss in {"squared error": nn.MSELoss(), "soft-DTW": SoftDTW()}.items():
    forecast = forecasts[name] = trained(loss)(new[:, :seen]).detach()
    squared, warped = nn.functional.mse_loss(forecast, truth), cudtw.dtw(forecast, truth).mean()
    roughness = forecast.diff(dim=1).abs().sum(dim=1).mean()
    print(f"Trained with {name}: squared error {squared:.2f}, DTW {warped:.2f}, roughness {roughness:.1f}")
print(f"The new series themselves: roughness {truth.diff(dim=1).abs().sum(dim=1).mean():.1f}")

# %%
# Here is the first new series of three of the classes. Squared error turns a sudden fall into a long slope. Soft-DTW
# forecasts a sudden fall, though not at the right moment. The first two classes start much alike, so its model cannot
# be sure which will have the spike, and gives a smaller one to both.

figure, axes = plt.subplots(2, 3, figsize=(11, 4.8), sharex=True, sharey=True, layout="constrained")
for row, (name, forecast), color in zip(axes, forecasts.items(), ("C0", "C3"), strict=True):
    for ax, label in zip(row, (1, 2, 4), strict=True):
        index = classes.tolist().index(label)
        ax.axvspan(0, seen, color="0.93", label="seen by the model")
        ax.plot(new[index], color="0.55", label="truth")
        ax.plot(range(seen, seen + horizon), forecast[index], color=color, linewidth=2, label="forecast")
        ax.set_title(f"Class {label}, trained with {name}")
    row[0].set_ylabel("value")
    row[-1].legend(loc="upper right")
figure.supxlabel("time", fontsize="medium")
save(figure, "forecasts")
