"""Trains one small forecaster with mean squared error and one with soft-DTW, and plots their forecasts.

Trace's series change abruptly, at a time that their start hardly gives away. Squared error is least for a blur of
all the possible times. Soft-DTW forgives a shift in time, so its forecaster keeps the shape.
"""

import argparse
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

import cudtw
from cudtw.torch import SoftDTW

from .demo import load

SEEN = 50  # points of each series, from which the rest is forecast


def train(loss: nn.Module, series: Tensor, steps: int) -> nn.Module:
    torch.manual_seed(0)
    horizon = series.shape[1] - SEEN
    layers = nn.Flatten(), nn.Linear(SEEN, 64), nn.Tanh(), nn.Linear(64, horizon), nn.Unflatten(1, (horizon, 1))
    model = nn.Sequential(*layers).to(series.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(series[:, :SEEN]), series[:, SEEN:]).backward()
        optimizer.step()
    return model


def plot(series: Tensor, forecasts: dict[str, Tensor], shown: list[int], picture: Path) -> None:
    figure = Figure(figsize=(11, 2.2 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), len(forecasts), sharex=True, sharey="row", squeeze=False)
    for row, index in zip(grid, shown, strict=True):
        for axes, forecast, color in zip(row, forecasts.values(), ("tab:blue", "tab:red"), strict=True):
            axes.axvspan(0, SEEN, color="0.93", label="seen")
            axes.plot(series[index], color="0.55", label="truth")
            axes.plot(range(SEEN, series.shape[1]), forecast[index], color=color, label="forecast")
    for axes, name in zip(grid[0], forecasts, strict=True):
        axes.set_title(f"trained with {name}")
        axes.legend(loc="lower right")
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, default=Path("forecasts.png"))
    parser.add_argument("--steps", type=int, default=200)
    options, device = parser.parse_args(), "cuda" if torch.cuda.is_available() else "cpu"
    X, _, X_test, labels = load("Trace")
    known, new = (torch.tensor(series, dtype=torch.float32) for series in (X, X_test))

    forecasts, truth = {}, new[:, SEEN:]
    for name, loss in {"squared error": nn.MSELoss(), "soft-DTW": SoftDTW(gamma=0.1, divergence=True)}.items():
        model = train(loss, known.to(device), options.steps).cpu()
        with torch.no_grad():
            forecast = forecasts[name] = model(new[:, :SEEN])
        squared, warped = nn.functional.mse_loss(forecast, truth), cudtw.dtw(forecast, truth).mean()
        print(
            f"Trained with {name} on {device}: on new series, mean squared error {squared:.3f}, mean DTW {warped:.3f}"
        )
    plot(new, forecasts, [labels.tolist().index(label) for label in sorted(set(labels))], options.picture)
    print(f"Picture saved to {options.picture}")


if __name__ == "__main__":
    main()
