"""Deal a matrix out over several processes, then train a layer that none of them holds whole.

    minitorch run -n 4 tutorials/model_parallel.py [--picture FILE]

Any number of ranks will do. It needs the `mpi` extra.
"""

import argparse

from conv_net import digits
from data_parallel import shared_accuracy

import minitorch
import minitorch.distributed as dist
from minitorch import nn, optim
from minitorch.nn.parallel import DistributedDataParallel, ModelParallelLinear
from minitorch.utils.data import DataLoader, DistributedSampler


def say(text):
    if dist.get_rank() == 0:
        print(text)


def owners(grid, distribution):
    """A matrix in which each element is the rank that holds it."""
    matrix = dist.DistMatrix.from_full(minitorch.zeros(6, 8), grid, distribution)
    matrix.local.fill_(dist.get_rank())
    say(f"{distribution}: rank 0 holds {list(matrix.local.shape)} of {list(matrix.shape)}")
    return matrix.full()


def train(model, dataset, epochs):
    sampler = DistributedSampler(dataset)
    batches = DataLoader(dataset, batch_size=32, sampler=sampler)
    optimizer = optim.Adam(model.parameters(), lr=3e-3)
    for epoch in range(epochs):
        sampler.set_epoch(epoch)
        for images, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", metavar="FILE", help="draw the shares (needs matplotlib)")
    args = parser.parse_args()

    dist.init_process_group()
    minitorch.manual_seed(0)  # every rank must hold out the same samples
    training_set, held_out = digits()

    wide = ModelParallelLinear(256, 512)
    layers = [nn.Flatten(), nn.Linear(64, 256), nn.ReLU(), wide, nn.ReLU(), nn.Linear(512, 10)]
    model = DistributedDataParallel(nn.Sequential(*layers))

    maps = {name: owners(wide.grid, name) for name in ("VC,STAR", "STAR,VC", "MC,MR")}
    say(f"weight: rank 0 holds {list(wide.weight.shape)} of {list(wide.weight_matrix.shape)}")

    train(model, training_set, epochs=8)
    say(f"held-out accuracy {shared_accuracy(model, held_out):.2%}")

    if args.picture and dist.get_rank() == 0:
        import pictures

        pictures.owners(args.picture, maps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
