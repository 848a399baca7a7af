"""Train a table of a million rows, touching only the few that each batch names.

    python tutorials/sparse_embeddings.py [--picture FILE]

A made-up shop has a million product numbers, of which 300 sell. Customers buy pairs from one
aisle. The model sees only the pairs, and learns to place the products of an aisle together.
"""

import argparse

import minitorch
from minitorch import nn, optim

CATALOGUE, AISLES, PER_AISLE = 1_000_000, 6, 50


def pairs(shelves, count):
    """Two products for each of `count` customers, both from one aisle."""
    return shelves[minitorch.randint(AISLES, (count, 1)), minitorch.randint(PER_AISLE, (count, 2))]


def loss_of(table, bought):
    """Each first product should be nearer to its own partner than to the other customers'."""
    first, second = table(bought).unbind(dim=1)
    distances = (first[:, None] - second).square().sum(dim=-1)
    return nn.functional.cross_entropy(-distances, minitorch.arange(len(bought)))


def neighbours_from_own_aisle(places):
    """The share of the products whose nearest neighbour is from their own aisle."""
    points = places.flatten(0, 1)
    nearest = minitorch.cdist(points, points).fill_diagonal_(minitorch.inf).argmin(dim=1)
    aisle = minitorch.arange(len(points)) // PER_AISLE
    return (aisle[nearest] == aisle).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", metavar="FILE", help="draw the rows (needs matplotlib)")
    args = parser.parse_args()

    minitorch.manual_seed(0)
    shelves = minitorch.randperm(CATALOGUE)[: AISLES * PER_AISLE].view(AISLES, PER_AISLE)
    table = nn.Embedding(CATALOGUE, 2, sparse=True)
    optimizer = optim.SparseAdam(table.parameters(), lr=0.1)
    before = table.weight.detach().clone()

    for _ in range(500):
        optimizer.zero_grad()
        loss_of(table, pairs(shelves, 64)).backward()
        optimizer.step()

    gradient = table.weight.grad
    print(f"gradient: {gradient.layout}, shape {list(gradient.shape)}")
    print(f"it stores {gradient._nnz()} rows, or {gradient.coalesce()._nnz()} without repeats")

    after = table.weight.detach()
    print(f"rows that training changed: {(after != before).any(dim=1).sum()}")
    places = {"before": before[shelves], "after": after[shelves]}
    for when, rows in places.items():
        print(f"neighbours from the same aisle, {when}: {neighbours_from_own_aisle(rows):.1%}")

    if args.picture:
        import pictures

        pictures.embeddings(args.picture, places)


if __name__ == "__main__":
    main()
