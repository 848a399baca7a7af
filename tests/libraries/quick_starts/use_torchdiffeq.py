import torch
from report import report
from torchdiffeq import odeint, odeint_adjoint


class Field(torch.nn.Sequential):
    def forward(self, t, y):
        return super().forward(y)


torch.manual_seed(0)
field = Field(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
start, times = torch.tensor([[2.0, 0.0]]), torch.linspace(0, 1, 4)
for solve in (odeint, odeint_adjoint):
    for method in ("dopri5", "rk4"):
        field.zero_grad()
        path = solve(field, start, times, method=method)
        path.square().mean().backward()
        report(f"{solve.__name__} {method}", [path, field[2].bias.grad])
