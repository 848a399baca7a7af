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
