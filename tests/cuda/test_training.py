"""Whole models train on the GPU with the CPU's losses, and never make the host wait."""

import copy
import io
import os
import subprocess
import sys
from pathlib import Path

import double
import numpy as np
import pytest
from devices import assert_same, check

import minitorch
from minitorch import nn, optim
from minitorch.nn import functional as F
from minitorch.nn.utils import rnn
from minitorch.vision.models import resnet

HERE = Path(__file__).parent


def conv_net(dropout=0):
    def stage(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), nn.MaxPool2d(2)

    head = nn.Flatten(), nn.Dropout(dropout), nn.Linear(64, 10)
    labels = minitorch.arange(16) % 10
    images = minitorch.randn(10, 1, 8, 8)[labels] + minitorch.randn(16, 1, 8, 8) / 2
    return nn.Sequential(*stage(1, 8), *stage(8, 16), *head), images, labels


def residual_net(dropout=0):
    model = resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1], num_classes=4)
    model.layer3 = model.layer4 = nn.Identity()  # they are more of the same, and large
    model.fc = nn.Linear(128, 4)
    return model, minitorch.randn(4, 3, 20, 20), minitorch.arange(4)


class Transformer(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.embedding, self.head = nn.Embedding(11, 16, padding_idx=0), nn.Linear(16, 11)
        self.core = nn.Transformer(16, 2, 1, 1, 32, dropout, "gelu", batch_first=True)

    def forward(self, tokens):
        x = self.embedding(tokens)
        mask = nn.Transformer.generate_square_subsequent_mask(x.size(1), x.device)
        y = self.core(x, x, tgt_mask=mask, tgt_is_causal=True, src_key_padding_mask=tokens == 0)
        return self.head(y).transpose(1, 2)


class Recurrent(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.embedding, self.head = nn.Embedding(11, 8), nn.Linear(6, 11)
        self.lstm = nn.LSTM(8, 5, 2, dropout=dropout, bidirectional=True)
        self.gru = nn.GRU(10, 6)

    def forward(self, tokens):
        packed = rnn.pack_padded_sequence(self.embedding(tokens), [4, 6, 2], True, False)
        padded, _ = rnn.pad_packed_sequence(self.gru(self.lstm(packed)[0])[0], batch_first=True)
        return self.head(padded).transpose(1, 2)


def on_tokens(model):
    def make(dropout=0):
        tokens = minitorch.randint(1, 11, (3, 7))
        tokens[0, -2:] = 0
        return model(dropout), tokens[:, :-1], tokens[:, 1:]

    return make


MODELS = {
    "resnet": residual_net,
    "transformer": on_tokens(Transformer),
    "lstm": on_tokens(Recurrent),
}


def set_up(make, device, **options):
    minitorch.manual_seed(0)
    return [part.to(device) for part in make(**options)]


def train(model, inputs, targets, optimizer, steps):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), targets)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2)
        optimizer.step()
        losses.append(loss.detach())
    return minitorch.stack(losses)


def losses(make, device, steps):
    model, inputs, targets = set_up(make, device)
    optimizer = optim.SGD(model.parameters(), 0.02, momentum=0.9, weight_decay=1e-3)
    trained = train(model, inputs, targets, optimizer, steps)
    with minitorch.no_grad():
        return trained, model.eval()(inputs)


def test_the_conv_net_trains_on_the_backends_own_kernels(cupy):
    with minitorch.profiler.trace() as events:
        on_gpu = losses(conv_net, "cuda", 12)
    assert_same(on_gpu, losses(conv_net, "cpu", 12), 1e-3)
    assert on_gpu[0][-1] < on_gpu[0][0] / 4
    assert {event.backend for event in events if "convolution" in event.op} == {"cuda"}


def test_a_pytorch_script_finds_the_gpu_and_prints_the_cpus_losses(cupy):
    """It has workers and a checkpoint, and asks for "cuda" if that is available."""

    def printed(prelude, **variables):
        program = (
            f"{prelude}; import sys, minitorch.cli; minitorch.cli.main(sys.argv[1:]);"
            "print('used', int(minitorch.cuda.is_initialized()))"
        )
        script = HERE.parent / "scripts" / "convnet.py"
        command = [sys.executable, "-c", program, "run", script, "--dropout", "0"]
        variables["PYTHONPATH"] = os.pathsep.join([str(HERE), str(HERE.parents[1])])
        output = subprocess.check_output(command, env=os.environ | variables, timeout=600)
        return [float(line.split()[1]) for line in output.splitlines()]

    stand_in = "import double, pytest; double.install(pytest.MonkeyPatch(), formulas=True)"
    *on_gpu, used = printed(stand_in if cupy is double.cupy else "pass")
    *on_cpu, unused = printed("pass", CUDA_VISIBLE_DEVICES="")
    assert (len(on_gpu), used, unused) == (6, 1, 0)
    np.testing.assert_allclose(on_gpu, on_cpu, 0, 1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_other_models(cuda, name):
    assert_same(losses(MODELS[name], "cuda", 3), losses(MODELS[name], "cpu", 3), 1e-3)


@pytest.mark.parametrize("make", [conv_net, *MODELS.values()], ids=["conv net", *MODELS])
def test_a_step_reads_nothing_back_and_uploads_only_small_tables(cuda, traffic, make):
    model, inputs, targets = set_up(make, "cuda", dropout=0.1)
    optimizer = optim.AdamW(model.parameters())
    traffic.clear()
    loss = train(model, inputs, targets, optimizer, 1)
    assert (traffic["downloads"], traffic["waits"]) == (0, 0)
    assert traffic["uploaded_bytes"] < 2000
    assert np.isfinite(loss.item())


OPTIMIZERS = {
    "SGD": {"momentum": 0.9, "nesterov": True},
    "Adam": {"amsgrad": True},
    "RMSprop": {"centered": True, "momentum": 0.5},
    **{name: {} for name in ("AdamW", "Adadelta", "Adagrad", "Adamax", "NAdam", "RAdam")},
}


def regression():
    return nn.Linear(4, 3), minitorch.randn(8, 4), minitorch.arange(8) % 3


def resumed(name, device, traffic=None):
    """Two steps on the CPU, and from their checkpoint two more on the device."""
    model, inputs, targets = set_up(regression, "cpu")
    optimizer = getattr(optim, name)(model.parameters(), 0.05, **OPTIMIZERS[name])
    train(model, inputs, targets, optimizer, 2)
    file = io.BytesIO()
    minitorch.save(optimizer.state_dict(), file)
    model, inputs, targets = copy.deepcopy(model).to(device), inputs.to(device), targets.to(device)
    optimizer = getattr(optim, name)(model.parameters(), 0.05)
    optimizer.load_state_dict(minitorch.load(io.BytesIO(file.getvalue()), device))
    if traffic is not None:
        traffic.clear()
    return train(model, inputs, targets, optimizer, 2), model.weight


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(cuda, name):
    assert_same(resumed(name, "cuda"), resumed(name, "cpu"))


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_stay_on_the_device(cuda, traffic, name):
    resumed(name, "cuda", traffic)
    assert not traffic


def test_one_optimizer_may_have_parameters_on_both_devices(cuda):
    parameters = [minitorch.ones(2, device=d, requires_grad=True) for d in ("cpu", "cuda")]
    (parameters[0].sum() + parameters[1].sum()).backward()
    optim.Adam(parameters, 0.5).step()
    np.testing.assert_allclose([p.tolist() for p in parameters], 0.5, 1e-6)


def test_mixed_precision_for_the_gpu_runs_in_float32(cuda):
    model, inputs, targets = set_up(regression, "cuda")
    scaler, optimizer = minitorch.GradScaler("cuda"), optim.SGD(model.parameters(), 0.1)
    with minitorch.autocast("cuda"), minitorch.autocast("cpu"):
        outputs = model(inputs)
    scaler.scale(before := F.cross_entropy(outputs, targets)).backward()
    scaler.step(optimizer)
    scaler.update()
    assert outputs.dtype is minitorch.float32 and F.cross_entropy(model(inputs), targets) < before


def classes(t, x):
    return t.arange(len(x)) % x.size(1)


# Each makes tensors of its own inside, which must follow its input's device.
COMPOSED = [
    lambda t, x: (x.tril(), x.triu(1), x.cummax(1), x.roll(1, 0), x.diag_embed(), x.topk(2)),
    lambda t, x: (x.quantile(0.3, 1), x.median(0), x.var(1), x.logsumexp(0), x.detach().histc(4)),
    lambda t, x: x.repeat_interleave(classes(t, x), 0),
    lambda t, x: x.scatter_reduce(1, classes(t, x)[:, None], x, "mean"),
    lambda t, x: (t.isin(classes(t, x), 1), classes(t, x).bincount(), F.one_hot(classes(t, x))),
    lambda t, x: F.nll_loss(x, classes(t, x), x[0].detach().abs(), ignore_index=1),
    lambda t, x: F.binary_cross_entropy(x.sigmoid(), x.detach().flip(0).sigmoid()),
    lambda t, x: F.ctc_loss(x[:, None].log_softmax(2), t.tensor([[1, 2]]), [4], [2]),
    lambda t, x: F.embedding_bag(classes(t, x), x, t.tensor([0, 1]), mode="max"),
    lambda t, x: F.adaptive_max_pool2d(x[None], 3, return_indices=True),
    lambda t, x: F.pad(x[None], (2, 1, 0, 1), "reflect"),
    lambda t, x: F.fold(F.unfold(x[None, None], 2), (4, 6), 2),
    lambda t, x: F.grid_sample(
        x[None, None], F.affine_grid(x[None, :2, :3], (1, 1, 3, 3), False), align_corners=False
    ),
    lambda t, x: t.distributions.Normal(x, 2).log_prob(x * 2),
    lambda t, x: t.vision.transforms.Normalize([1], [2])(x[None]),
    lambda t, x: t.nn.InstanceNorm1d(4, affine=True, track_running_stats=True)(x[None]),
]


@pytest.mark.parametrize("function", COMPOSED)
def test_composed_ops_and_layers(cuda, function):
    check(function, (4, 6))
