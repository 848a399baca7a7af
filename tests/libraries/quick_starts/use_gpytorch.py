import gpytorch
import torch
from report import report


class Regression(gpytorch.models.ExactGP):
    def __init__(self, x, y, likelihood):
        super().__init__(x, y, likelihood)
        self.mean = gpytorch.means.ConstantMean()
        self.covariance = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.covariance(x))


torch.manual_seed(0)
x = torch.linspace(0, 1, 30)
y = torch.sin(6 * x) + 0.2 * torch.randn(30)
likelihood = gpytorch.likelihoods.GaussianLikelihood()
model = Regression(x, y, likelihood)
objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for _ in range(5):
    optimizer.zero_grad()
    loss = -objective(model(x), y)
    loss.backward()
    optimizer.step()
report("loss", loss)
with torch.no_grad(), gpytorch.settings.fast_pred_var():
    prediction = likelihood(model.eval()(torch.tensor([0.25, 0.8])))
    report("prediction", [prediction.mean, prediction.variance])
