"""A seed gives the same float32 numbers on aarch64 as on x86, where PyTorch is their oracle."""

import subprocess

PROGRAM = """
import minitorch as mt
mt.manual_seed(1)
for low, high in [(0, 1), (-0.037, 0.037), (0.1, 7.3), (1e6, 1e6 + 1)]:
    print(mt.empty(1001).uniform_(low, high).tolist(), mt.empty(1001).normal_(low, high).tolist())
"""


def test_draws_equal_the_hosts(capsys):
    exec(PROGRAM)
    on_the_host = subprocess.check_output(["python", "-c", PROGRAM], text=True)
    assert capsys.readouterr().out.split() == on_the_host.split()
