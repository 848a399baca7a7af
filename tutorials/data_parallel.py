"""Train the network of conv_net.py on several processes, each with its part of every batch.

    minitorch run -n 2 tutorials/data_parallel.py
    mpiexec -n 2 python tutorials/data_parallel.py --dataset fashion-mnist

Plain `python` runs it as a job of one. It needs the `mpi` extra.
"""

import argparse
from pathlib import Path

from conv_net import EPOCHS, accuracy, conv_net, digits, fashion_mnist, loss_of

import minitorch
import minitorch.distributed as dist
from minitorch import optim
from minitorch.nn.parallel import DistributedDataParallel
from minitorch.utils.data import DataLoader, DistributedSampler, Subset

BATCH_SIZE = 64  # over all ranks, so that any number of them takes the same steps


def shared_accuracy(model, dataset):
    """Each rank tests its own samples, and the counts are added up."""
    mine = Subset(dataset, range(dist.get_rank(), len(dataset), dist.get_world_size()))
    correct = minitorch.tensor(accuracy(model, mine) * len(mine))
    dist.all_reduce(correct)
    return correct.item() / len(dataset)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", choices=EPOCHS, default="digits")
    parser.add_argument(
        "--data", type=Path, default="/usr/share/datasets/fashion-mnist", metavar="DIR"
    )
    parser.add_argument("--epochs", type=int, help=f"passes over the data (default: {EPOCHS})")
    args = parser.parse_args()
    epochs = args.epochs or EPOCHS[args.dataset]

    dist.init_process_group()
    minitorch.manual_seed(0)  # every rank must hold out the same samples
    training_set, held_out = digits() if args.dataset == "digits" else fashion_mnist(args.data)
    sampler = DistributedSampler(training_set)
    batches = DataLoader(training_set, max(BATCH_SIZE // dist.get_world_size(), 1), sampler=sampler)
    image, _ = training_set[0]
    model = DistributedDataParallel(conv_net(*image.shape[1:]))
    minitorch.manual_seed(1 + dist.get_rank())  # but draw its own dropout masks
    optimizer = optim.AdamW(model.parameters())
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=epochs * len(batches))

    for epoch in range(1, epochs + 1):
        sampler.set_epoch(epoch)  # a new shuffle, on which all ranks agree
        model.train()
        for images, labels in batches:
            loss = loss_of(model(images), labels)
            optimizer.zero_grad()
            loss.backward()  # this also averages the ranks' gradients
            optimizer.step()
            schedule.step()
        score = shared_accuracy(model, held_out)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}/{epochs}: held-out accuracy {score:.2%}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
