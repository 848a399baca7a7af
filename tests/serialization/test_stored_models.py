"""Layers, optimizers and schedulers that version 0.1 pickled go on as they did there."""

import copy
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from oracle import tensors_of
from serialization.write_stored_models import take_steps

import minitorch


@pytest.fixture(scope="module")
def stored():
    with lzma.open(Path(__file__).with_name("version_0_1_models.pickle.xz")) as file:
        return pickle.load(file)


def test_layers_compute_what_they_did(stored):
    assert len(stored["layers"]) > 100
    for name, (layer, inputs, expected, text) in stored["layers"].items():
        assert repr(layer) == text
        outputs = tensors_of(minitorch, layer(*inputs))
        for ours, theirs in zip(outputs, tensors_of(minitorch, expected), strict=True):
            assert minitorch.allclose(ours, theirs, atol=1e-5), name


def test_members_that_were_stored_twice_are_kept_once(stored):
    model = copy.deepcopy(stored["layers"]["Containers"][0]).double()
    assert model.floor is dict(model.named_buffers())["floor"]


def test_training_resumes(stored):
    assert len(stored["runs"]) > 20
    for name, (run, expected) in stored["runs"].items():
        np.testing.assert_allclose(take_steps(*pickle.loads(run)), expected, 1e-4, err_msg=name)
