import torch
import torch.nn.functional as F
from report import report
from torch_geometric.data import Data
from torch_geometric.datasets import KarateClub
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv, global_max_pool

torch.manual_seed(0)
club = KarateClub()[0]
for layer in (GCNConv, GATConv, SAGEConv):
    first, second = layer(club.num_features, 8), layer(8, 4)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.01)
    for _ in range(5):
        hidden = F.dropout(first(club.x, club.edge_index).relu())
        scores = second(hidden, club.edge_index)
        loss = F.cross_entropy(scores[club.train_mask], club.y[club.train_mask])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    report(layer.__name__, loss)

graphs = [Data(torch.randn(n, 3), torch.randint(n, (2, 2 * n))) for n in (3, 4, 5)]
batch = next(iter(DataLoader(graphs, batch_size=3, shuffle=True)))
nodes = GINConv(torch.nn.Linear(3, 2))(batch.x, batch.edge_index)
report("graphs", global_max_pool(nodes, batch.batch))
report("lazy", SAGEConv(-1, 2)(batch.x, batch.edge_index)[:2])
