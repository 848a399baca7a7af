"""A seed, a thread count and an instruction set decide every bit, in any process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import minitorch
from minitorch import _native

*OLDER_ISAS, BEST_ISA = _native.supported_isas()
SETTINGS = [
    (3, BEST_ISA),
    pytest.param(1, BEST_ISA, marks=pytest.mark.slow),
    *(pytest.param(2, isa, marks=pytest.mark.slow) for isa in OLDER_ISAS),
]


def exactly(value):
    if isinstance(value, dict):
        return {name: exactly(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [exactly(item) for item in value]
    if isinstance(value, minitorch.Tensor):
        assert value.isfinite().all()
        return value.numpy().tobytes()
    return value


@pytest.mark.parametrize(("threads", "isa"), SETTINGS)
def test_runs_repeat_bit_for_bit_whether_or_not_they_were_resumed(tmp_path, threads, isa):
    def train(folder, first, last):
        (tmp_path / folder).mkdir(exist_ok=True)
        variables = {"OMP_NUM_THREADS": str(threads), "MINITORCH_ISA": isa}
        script = Path(__file__).with_name("training.py")
        command = [sys.executable, script, tmp_path / folder, str(first), str(last)]
        environment = os.environ | variables | {"PYTHONHASHSEED": "random"}
        subprocess.run(command, env=environment, check=True, timeout=300)
        return {path.stem: exactly(minitorch.load(path)) for path in (tmp_path / folder).iterdir()}

    whole, half, resumed = train("whole", 0, 4), train("parts", 0, 2), train("parts", 2, 4)
    assert len(whole) == 11
    assert [name for name in whole if half[name]["model"] == whole[name]["model"]] == []
    assert [name for name in whole if resumed[name] != whole[name]] == []
