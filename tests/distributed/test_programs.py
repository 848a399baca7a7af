"""Each file in programs/ holds many checks, which every rank of one launch runs."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
@pytest.mark.parametrize("program", ["collectives", "messages", "matrices", "training"])
def test_on_every_rank(launch, program, ranks):
    status, output = launch(PROGRAMS / f"{program}.py", ranks)
    assert status == 0, output
    assert output.count("checks passed") == ranks, output


@pytest.mark.parametrize("ranks", [1, 3])
def test_uneven_inputs(launch, ranks):
    test_on_every_rank(launch, "uneven", ranks)


@pytest.mark.slow
def test_messages_beyond_two_gibibytes(launch):
    program = """
        dist.init_process_group()
        x = torch.zeros(2**31 + 8, dtype=torch.uint8)
        x[-1] = 7 * (dist.get_rank() == 0)
        dist.broadcast(x, 0)
        assert x[-1] == 7
        x[-1] += dist.get_rank()
        dist.send(x, 0) if dist.get_rank() else dist.recv(x, 1)
        assert x[-1] == 8
        """
    assert launch(program, 2) == (0, "")
