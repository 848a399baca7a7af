import numpy as np
import torch
from report import report
from skorch import NeuralNetClassifier
from torch import nn

torch.manual_seed(0)
x = np.random.default_rng(0).normal(size=(100, 5)).astype(np.float32)
module = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2), nn.Softmax(-1))
net = NeuralNetClassifier(module, max_epochs=3, lr=0.1, iterator_train__shuffle=True)
net.fit(x, (x.sum(1) > 0).astype(np.int64))
report("fit", [net.history[:, "valid_loss"], net.predict_proba(x[:3])])
