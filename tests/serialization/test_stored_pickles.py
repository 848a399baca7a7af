import pickle
from pathlib import Path

import minitorch


def test_a_pickle_written_by_version_0_1_opens():
    stored = pickle.loads(Path(__file__).with_name("version_0_1.pickle").read_bytes())
    for tensor in stored.values():
        assert tensor.tolist() == [[[0, 1, 2], [3, 4, 5]]]
    assert [tensor.format for tensor in stored.values()] == ["plain", "nCw16c", "coo", "plain"]
    assert isinstance(stored["parameter"], minitorch.nn.Parameter)
    assert stored["parameter"].requires_grad
