"""Random programs over every layout and the whole table, against PyTorch.

`MINITORCH_PROGRAMS=5000 pytest -m slow tests/layouts/test_random_programs.py` sets the length of
the long run. A failure prints its program, which `run(seed)` repeats.
"""

import contextlib
import os
import statistics

import pytest
import torch
from layouts import endings
from layouts.program import Program, Refused
from layouts.steps import STEPS, TABLE

import minitorch as mt
from minitorch import _native

LENGTH = 14
FEWEST_QUICK, MOST_QUICK = 200, 1500
LONG_RUN = int(os.getenv("MINITORCH_PROGRAMS", "2000"))

WHOLE_TABLE = {op.name.lstrip("_") for op in TABLE} | {
    f"{op.name.lstrip('_')}/{backend.lower().replace('native', 'blocked')}"
    for op in TABLE
    for backend in (
        "Native" if "Native" in op.kernels else "Strided",
        "Blocked",
        "Opaque",
        "Sparse",
    )
    if backend in op.kernels and "refuse" not in op.kernels[backend]  # raising leaves no record
}
# `detach`, and `to_dense` of a strided tensor, need no kernel, and `_to_device` needs a GPU.
WHOLE_TABLE -= {"to_dense/strided", "to_device", "detach"}
# Only the ops inside these leave records.
WHOLE_TABLE -= {"cholesky_solve", "pinv", "lstsq"}


@pytest.fixture(autouse=True)
def pytorch_on_one_thread():
    """On tensors this small its threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def run_once(seed, trace):
    program = Program(seed)
    with program.running(trace):
        for _ in range(LENGTH):
            with contextlib.suppress(Refused):
                program.choice(STEPS)(program)
        with contextlib.suppress(Refused):
            endings.differentiate(program)
    return program


def run(seed, trace=()):
    """A program that overwrites what backward needs is run again, keeping copies."""
    try:
        return run_once(seed, trace)
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
    with mt.autograd.graph.saved_tensors_hooks(mt.clone, lambda saved: saved):
        return run_once(seed, trace)


def test_programs_agree_with_pytorch_and_reach_the_whole_table():
    """It goes on until all is reached, so that a change of the steps cannot fail it by chance."""
    missing, with_gradients = set(WHOLE_TABLE), []
    with mt.profiler.trace() as trace:
        for seed in range(MOST_QUICK):
            program = run(seed, trace)
            trace.clear()
            for event in program.events:
                missing -= {event.op, f"{event.op}/{event.backend}"}
            with_gradients.append(program.compared_gradients > 0)
            if seed >= FEWEST_QUICK and not missing:
                break
    assert not missing, f"no program reaches {sorted(missing)}. Add steps to steps.py."
    assert statistics.mean(with_gradients) > 0.9


@pytest.mark.slow
def test_many_programs_agree_with_pytorch(isa):
    """The instruction sets share the programs out."""
    isas = _native.supported_isas()
    for seed in range(FEWEST_QUICK, FEWEST_QUICK + LONG_RUN)[isas.index(isa) :: len(isas)]:
        run(seed)
