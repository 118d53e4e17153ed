"""Learns which notes sound in each frame of a recording, from a score that is not aligned with it.

The player's tempo drifts between half and twice the score's, which is what the steps (1, 1), (2, 1) and (1, 2) allow.
"""

import torch
from torch import Tensor, nn

from cudtw.torch import Align

NOTES, BANDS, FRAMES = 6, 16, 80


def performances(count: int, timbres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The recordings, their scores, and the notes that really sound in each frame."""
    scores = (torch.rand(count, FRAMES // 2, NOTES) < 0.3).float().repeat_interleave(2, dim=1)
    waves = torch.sin(torch.linspace(0, 5, FRAMES) + 6.3 * torch.rand(count, 1))
    times = (2 ** (0.7 * waves)).cumsum(1)
    places = ((times - times[:, :1]) / (times[:, -1:] - times[:, :1]) * (FRAMES - 1)).round().long()
    played = scores.gather(1, places[:, :, None].expand(-1, -1, NOTES))
    return played @ timbres + 0.5 * torch.randn(count, FRAMES, BANDS), scores, played


def trained(loss: nn.Module, recordings: Tensor, scores: Tensor) -> nn.Module:
    model = nn.Sequential(nn.Linear(BANDS, NOTES), nn.Sigmoid()).to(recordings.device)
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(120):
        optimiser.zero_grad()
        loss(model(recordings), scores).backward()
        optimiser.step()
    return model


def main() -> None:
    torch.manual_seed(0)
    timbres, device = torch.randn(NOTES, BANDS), "cuda" if torch.cuda.is_available() else "cpu"
    recordings, scores, _ = (part.to(device) for part in performances(32, timbres))
    new_recordings, _, played = (part.to(device) for part in performances(32, timbres))

    # A long step skips a cell. Weighing each step by the frames that it covers keeps that from being a saving.
    aligned = Align(0.5, cost="bce", steps=[(1, 1), (2, 1), (1, 2)], step_weights=[2, 3, 3])
    for name, loss in (("Frame by frame", nn.BCELoss()), ("Aligned", aligned)):
        heard = trained(loss, recordings, scores)(new_recordings) > 0.5
        print(f"{name}: {(heard == played).all(dim=2).float().mean():.1%} of new frames have all their notes right")


if __name__ == "__main__":
    main()
