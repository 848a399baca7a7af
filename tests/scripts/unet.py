"""A U-Net on channels-last images of an odd size, with a Dice loss."""

import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset, random_split


class Discs(Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        y, x = torch.meshgrid(torch.arange(21), torch.arange(26), indexing="ij")
        mask = (y - 10) ** 2 + (x - index) ** 2 < 30
        return {"image": mask.float() + 0.3 * torch.randn(3, 21, 26), "mask": mask.long()}


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def join(skip, x):
    rows, columns = skip.size(2) - x.size(2), skip.size(3) - x.size(3)
    return torch.cat([skip, F.pad(x, [0, columns, 0, rows])], dim=1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([block(3, 12), block(12, 24), block(24, 32)])
        self.stretch = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)
        self.spread = nn.ConvTranspose2d(24, 12, 2, stride=2)
        self.up = nn.ModuleList([block(56, 24), block(24, 12)])
        self.head = nn.Conv2d(12, 2, 1)

    def forward(self, x):
        top = self.down[0](x)
        middle = self.down[1](F.max_pool2d(top, 2))
        bottom = self.down[2](F.max_pool2d(middle, 2))
        x = self.up[0](join(middle, self.stretch(bottom)))
        return self.head(self.up[1](join(top, self.spread(x))))


torch.manual_seed(6)
train, _ = random_split(Discs(), [20, 4], generator=torch.Generator().manual_seed(0))
model = UNet().to(memory_format=torch.channels_last)
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-4, momentum=0.9, foreach=True)

for batch in DataLoader(train, batch_size=4, shuffle=True, pin_memory=True):
    logits = model(batch["image"].to("cpu", torch.float32, memory_format=torch.channels_last))
    found = logits.softmax(dim=1)
    wanted = F.one_hot(batch["mask"], 2).permute(0, 3, 1, 2).float()
    dice = 2 * (found * wanted).sum(dim=(-1, -2)) / (found + wanted).sum(dim=(-1, -2))
    loss = F.cross_entropy(logits, batch["mask"]) + 1 - dice.mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.6f}")
