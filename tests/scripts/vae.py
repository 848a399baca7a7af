"""A variational autoencoder."""

import torch
from torch import nn, optim
from torch.nn import functional as F

torch.manual_seed(2)


class VAE(nn.Module):
    def __init__(self, pixels=144, hidden=64, latent=8):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(pixels, hidden), nn.ELU(), nn.Linear(hidden, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, hidden), nn.ELU(), nn.Linear(hidden, pixels), nn.Sigmoid()
        )

    def forward(self, x):
        mean, log_variance = self.encoder(x).chunk(2, dim=1)
        z = mean + torch.randn_like(mean) * log_variance.mul(0.5).exp()
        return self.decoder(z).view_as(x), mean, log_variance


images = torch.bernoulli(torch.rand(1, 1, 12, 12).expand(100, -1, -1, -1))
model = VAE()
optimizer = optim.Adam(model.parameters(), lr=1e-2)
for batch in torch.utils.data.DataLoader(images, batch_size=20, shuffle=True):
    decoded, mean, log_variance = model(batch)
    divergence = 0.5 * torch.sum(mean.pow(2) + log_variance.exp() - 1 - log_variance)
    loss = (F.binary_cross_entropy(decoded, batch, reduction="sum") + divergence) / len(batch)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss:.6f}")
