"""A DCGAN, in the older style of PyTorch."""

import torch
import torch.nn as nn
import torch.nn.parallel
import torch.optim as optim
from torch.autograd import Variable

torch.manual_seed(3)
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
BATCH, LATENT = 8, 12


def initialise(module):
    name = module.__class__.__name__
    if "Conv" in name:
        module.weight.data.normal_(0.0, 0.02)
    elif "BatchNorm" in name:
        nn.init.normal_(module.weight.data, 1.0, 0.02)
        module.bias.data.fill_(0)


generator = nn.Sequential(
    nn.ConvTranspose2d(LATENT, 32, 4, bias=False),
    nn.BatchNorm2d(32),
    nn.ReLU(True),
    nn.ConvTranspose2d(32, 16, 4, 2, 1, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 3, 4, 2, 1, bias=False),
    nn.Tanh(),
).apply(initialise)
critic = nn.Sequential(
    nn.Conv2d(3, 16, 4, 2, 1, bias=False),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(16, 32, 4, 2, 1, bias=False),
    nn.BatchNorm2d(32),
    nn.LeakyReLU(0.2, inplace=True),
    nn.Conv2d(32, 1, 4, bias=False),
    nn.Sigmoid(),
).apply(initialise)

criterion = nn.BCELoss()
generator_optimizer = optim.Adam(generator.parameters(), lr=2e-4, betas=(0.5, 0.999))
critic_optimizer = optim.Adam(critic.parameters(), lr=2e-4, betas=(0.5, 0.999))
label = Variable(Tensor(BATCH))

for _ in range(5):
    real = Variable(torch.rand(BATCH, 3, 16, 16).type(Tensor) * 2 - 1)
    fake = generator(Variable(Tensor(BATCH, LATENT, 1, 1).normal_()))

    critic.zero_grad()
    on_real = criterion(critic(real).view(-1), label.fill_(1))
    on_real.backward()
    on_fake = criterion(critic(fake.detach()).view(-1), label.fill_(0))
    on_fake.backward()
    critic_optimizer.step()

    generator.zero_grad()
    fooled = criterion(critic(fake).view(-1), label.fill_(1))
    fooled.backward()
    generator_optimizer.step()
    print(f"loss {(on_real + on_fake).item():.6f} {fooled.item():.6f}")
