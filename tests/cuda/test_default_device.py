"""The GPU as the default device, and beside the meta device."""

import io

import pytest

import minitorch as mt
from minitorch import nn


def test_a_model_trains_from_a_loader_and_a_checkpoint(cuda):
    rows, file = [([i / 4, 1.0], i % 2) for i in range(8)], io.BytesIO()
    mt.set_default_device("cuda")
    try:
        model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
        optimizer = mt.optim.Adam(model.parameters())
        for columns, labels in mt.utils.data.DataLoader(rows, 4, shuffle=True):
            assert labels.is_cpu
            scores = model(mt.as_tensor(mt.stack(columns, 1), mt.float32))
            nn.functional.cross_entropy(scores, labels.cuda()).backward()
            optimizer.step()
        mt.save([model[0].weight, labels, labels.to_sparse()], file)
        loaded = mt.load(io.BytesIO(file.getvalue()))
    finally:
        mt.set_default_device(None)
    assert all(x.is_cuda for x in model.state_dict().values())
    assert [x.device.type for x in loaded] == ["cuda", "cpu", "cpu"]
    state = optimizer.state[model[0].weight]
    assert state["step"].is_cpu and state["step"] == 2 and state["exp_avg"].is_cuda


def test_to_and_from_the_meta_device(cuda):
    layer = nn.Linear(2, 3, device="cuda").to("meta")
    with pytest.raises(RuntimeError, match="same device"):
        layer(mt.ones(2, device="cuda"))
    with pytest.raises(NotImplementedError, match="to_empty"):
        layer.cuda()
    assert layer.to_empty(device="cuda").weight.is_cuda
    assert nn.utils.skip_init(nn.Linear, 2, 3, device="cuda").bias.is_cuda
