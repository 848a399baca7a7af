"""A user's script, which `mypy --strict` must accept. It trains, too."""

from pathlib import Path
from typing import assert_type

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.lr_scheduler import CosineAnnealingLR
from torch.utils.data import DataLoader, Dataset, random_split
from torchvision import transforms


class Noise(Dataset[tuple[Tensor, int]]):
    def __init__(self, count: int) -> None:
        self.images = torch.randn(count, 1, 8, 8, dtype=torch.float32)
        self.normalize = transforms.Normalize([0.0], [2.0])

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.normalize(self.images[index]), index % 2


class Net(nn.Module):
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.heads = nn.ModuleList(nn.Linear(36, 2) for _ in range(2))
        self.scale = nn.Parameter(torch.ones(1))
        self.register_buffer("offset", torch.zeros(2))
        nn.init.normal_(self.scale, 1.0, 0.1)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(self.features(x), 2).view(x.size(0), -1)
        scores = torch.stack([head(x) for head in self.heads]).mean(dim=0)
        return F.log_softmax(2 * scores * self.scale + self.offset, dim=1)


@torch.no_grad()
def accuracy(model: nn.Module, loader: DataLoader[tuple[Tensor, int]]) -> float:
    model.eval()
    hits = torch.cat([model(x).argmax(1) == y for x, y in loader])
    return hits.float().mean().item()


def train(model: Net, optimizer: torch.optim.Optimizer, x: Tensor, y: Tensor) -> Tensor:
    optimizer.zero_grad()
    with torch.autocast("cpu", dtype=torch.bfloat16, enabled=False):
        loss = F.nll_loss(model(x), y)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def main(checkpoint: Path) -> None:
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = Net().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    scheduler = CosineAnnealingLR(optimizer, T_max=2)
    training, held_out = random_split(Noise(32), [0.75, 0.25])
    for _ in range(2):
        for x, y in DataLoader(training, batch_size=8, shuffle=True):
            print(f"loss {train(model, optimizer, x.to(device), y.to(device)).item():.4f}")
        scheduler.step()
    torch.save(model.state_dict(), checkpoint)
    model.load_state_dict(torch.load(checkpoint))
    assert_type(accuracy(model, DataLoader(held_out, batch_size=4)), float)

    values, indices = torch.linalg.inv(torch.eye(2) @ torch.eye(2)).max(dim=1)
    assert_type(torch.where(values > 0, -values, indices)[:, None].T.sum(), Tensor)
    assert_type(torch.from_numpy(values.numpy()).shape[0], int)
    assert_type(torch.distributions.Normal(values, 1.0).sample(), Tensor)
    assert_type(sum(p.numel() for p in model.parameters() if p.grad is not None), int)


if __name__ == "__main__":
    main(Path("net.pt"))
