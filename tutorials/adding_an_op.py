"""Turn the two entries of my_ops.yaml into ops, and check their derivatives.

python tutorials/adding_an_op.py
"""

import subprocess
import sys
from pathlib import Path

import minitorch
from minitorch.autograd import gradcheck, gradgradcheck

# In your own project, run this once after each change of the table.
HERE = Path(__file__).parent
command = ["minitorch", "codegen", HERE / "my_ops.yaml", "-o", HERE / "my_ops.py"]
subprocess.run([sys.executable, "-m", *command], check=True)

import my_ops  # noqa: E402

x = minitorch.tensor([1.0, 2.0, 3.0, 4.0], requires_grad=True)
print(my_ops.running_mean(x))
print(x.snake(2.0))

# Broadcasting, other dtypes and other layouts come with the entry.
images = minitorch.randn(8, 20, 5, 5).bfloat16().to_opaque("nChw16c")
y = images.snake(minitorch.ones(20, 1, 1, dtype=minitorch.bfloat16))
print(y.shape, y.dtype, y.layout)

# So do the checks of the arguments.
try:
    x.running_mean(dim=3)
except IndexError as error:
    print(error)

# Compare the table's derivatives, and their derivatives, with finite differences.
a = minitorch.randn(3, 4, dtype=minitorch.float64, requires_grad=True)
frequency = minitorch.linspace(1, 2, 4, dtype=minitorch.float64, requires_grad=True)
for op, inputs in [(my_ops.snake, (a, frequency)), (my_ops.running_mean, (a,))]:
    print(op.__name__, gradcheck(op, inputs), gradgradcheck(op, inputs))
