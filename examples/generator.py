"""Fits a small generator of paths to a sample, with the signature kernel's MMD as the only loss.

The data is an Ornstein-Uhlenbeck process. The generator is a stochastic differential equation whose drift and
volatility are a small network.
"""

import torch
from torch import Tensor, nn

import cudtw
from cudtw.torch import SignatureMMD

STEPS, BATCH = 16, 64
KERNEL = {"static_kernel": "rbf", "rbf_scale": 1.0, "add_time": True}


def simulate(dynamics: nn.Module, count: int, device: str) -> Tensor:
    """Euler's scheme from 0, over one unit of time."""
    points = [torch.zeros(count, 1, device=device)]
    for _ in range(STEPS):
        drift, volatility = dynamics(points[-1]).chunk(2, dim=1)
        points.append(points[-1] + drift / STEPS + volatility * torch.randn_like(drift) / STEPS**0.5)
    return torch.stack(points, dim=1)


class Truth(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([3 * (1 - x), torch.full_like(x, 0.5)], dim=1)


def report(when: str, generator: nn.Module, device: str) -> None:
    with torch.no_grad():
        generated, new = (simulate(dynamics, 128, device).cpu() for dynamics in (generator, Truth()))
    mmd2, pvalue = cudtw.signature_two_sample_test(generated, new, random_state=0, **KERNEL)
    ends = [f"{paths[:, -1].mean():.2f} +- {paths[:, -1].std():.2f}" for paths in (generated, new)]
    print(f"{when}: MMD^2 {mmd2:.3f}, p-value {pvalue:.3f}; paths end at {ends[0]}, new real ones at {ends[1]}")


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 2)).to(device)
    with torch.no_grad():  # it starts as a faint Brownian motion
        generator[-1].weight.zero_()
        generator[-1].bias.copy_(torch.tensor([0.0, 0.1]))
    data = simulate(Truth(), 2048, device)
    loss = SignatureMMD(**KERNEL)
    optimizer = torch.optim.Adam(generator.parameters(), lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 200)

    report("Before", generator, device)
    for _ in range(schedule.T_max):
        optimizer.zero_grad()
        loss(simulate(generator, BATCH, device), data[torch.randint(len(data), (BATCH,))]).backward()
        optimizer.step()
        schedule.step()
    report("After", generator, device)


if __name__ == "__main__":
    main()
