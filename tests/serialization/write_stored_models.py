"""Version 0.1 made version_0_1_models.pickle.xz by importing this and calling `write`.

Each layer is stored with its inputs and its output, and each optimizer in the middle of a run.
"""

import lzma
import pickle

from nn.layer_samples import NAMES, arguments, inputs
from optim.test_subclasses import OPTIMIZERS, SCHEDULERS

import minitorch
from minitorch import nn, optim


def take_steps(model, optimizer, scheduler, scaler):
    """Returns the weights after two more steps."""

    def closure():
        optimizer.zero_grad()
        (loss := model(minitorch.arange(2)).sin().sum()).backward()
        return loss

    for _ in range(2):
        optimizer.step(closure)
        scheduler.step(*[1.0] * isinstance(scheduler, optim.lr_scheduler.ReduceLROnPlateau))
    scaler.unscale_(optimizer)
    scaler.update()
    return model.weight.tolist()


class Containers(nn.Module):
    """It stores its `__dict__`, where version 0.1 kept a second reference to each member."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict({"a": nn.ModuleList([nn.Linear(4, 4)])})
        self.gains = nn.ParameterList([minitorch.rand(4)])
        self.shifts = nn.ParameterDict({"a": minitorch.rand(4)})
        self.register_buffer("floor", minitorch.rand(4))

    def __getstate__(self):
        return self.__dict__.copy()

    def forward(self, x):
        return self.layers["a"][0](x) * self.gains[0] + self.shifts["a"] + self.floor


def layers():
    built = {name: (getattr(nn, name)(*arguments(minitorch, name)), name) for name in NAMES}
    for wrap in (nn.utils.weight_norm, nn.utils.spectral_norm, nn.DataParallel):
        built[wrap.__name__] = wrap(nn.Linear(4, 3)), "Linear"
    built["Containers"] = Containers(), "Linear"
    for name, (layer, sample) in built.items():
        given = inputs(minitorch, sample)
        with minitorch.no_grad():
            yield name, (layer, given, layer.eval()(*given), repr(layer))


def runs():
    for kind, schedule in [*((k, "StepLR") for k in OPTIMIZERS), *(("SGD", s) for s in SCHEDULERS)]:
        model = nn.Embedding(2, 2, sparse=kind == "SparseAdam")
        optimizer = getattr(optim, kind)(model.parameters(), lr=0.1)
        scheduler = getattr(optim.lr_scheduler, schedule)(optimizer, *SCHEDULERS[schedule])
        run = model, optimizer, scheduler, minitorch.amp.GradScaler("cpu", 2.0)
        take_steps(*run)
        yield f"{kind} {schedule}", (pickle.dumps(run), take_steps(*run))


def write(path):
    minitorch.manual_seed(0)
    with lzma.open(path, "wb") as file:
        pickle.dump({"layers": dict(layers()), "runs": dict(runs())}, file)
