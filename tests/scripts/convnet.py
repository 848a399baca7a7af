"""A convolutional classifier with dropout, a shuffled loader and a checkpoint."""

import argparse
import io

import torch
import torch.backends.cudnn as cudnn
import torch.nn as nn
import torch.nn.functional as F
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 20, 3, padding=1, bias=False),
            nn.BatchNorm2d(20),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(20, 32, 3),
            nn.ReLU(),
            nn.Dropout(dropout),
        )
        self.hidden = nn.Linear(32 * 6 * 6, 40)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(40, 10)

    def forward(self, x):
        x = self.features(x)
        x = F.relu(self.hidden(x.view(x.size(0), -1)))
        return F.log_softmax(self.head(self.dropout(x)), dim=1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--dropout", type=float, default=0.25)
    args = parser.parse_args()
    torch.manual_seed(1)
    torch.cuda.manual_seed_all(1)
    cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    labels = torch.randint(10, (48,))
    images = torch.randn(10, 1, 16, 16)[labels] + 0.5 * torch.randn(48, 1, 16, 16)
    loader = DataLoader(TensorDataset(images, labels), batch_size=16, shuffle=True, num_workers=1)
    model = Net(args.dropout).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.9, weight_decay=1e-4)
    scheduler = StepLR(optimizer, step_size=1, gamma=0.7)

    for _ in range(2):
        model.train()
        for data, target in loader:
            optimizer.zero_grad()
            loss = F.nll_loss(model(data.to(device)), target.to(device))
            loss.backward()
            optimizer.step()
            print(f"loss {loss.item():.6f}")
        scheduler.step()

        file = io.BytesIO()
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
        file.seek(0)
        checkpoint = torch.load(file, map_location=device)
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])


if __name__ == "__main__":
    main()
