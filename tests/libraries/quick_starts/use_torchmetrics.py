import torch
import torchmetrics
from report import report
from torchmetrics.image import PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure

torch.manual_seed(0)
names = "Accuracy AUROC AveragePrecision CalibrationError CohenKappa ConfusionMatrix F1Score"
metrics = torchmetrics.MetricCollection(
    {name: getattr(torchmetrics, name)(task="multiclass", num_classes=3) for name in names.split()}
)
for _ in range(3):
    metrics(torch.randn(10, 3).softmax(-1), torch.randint(3, (10,)))
for name, value in metrics.compute().items():
    report(name, value)

x, y = torch.randn(20), torch.randn(20)
for name in ("MeanSquaredError", "PearsonCorrCoef", "R2Score", "SpearmanCorrCoef"):
    report(name, getattr(torchmetrics, name)()(x, y))

a, b = torch.rand(2, 1, 3, 16, 16)
for metric in (PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure):
    report(metric.__name__, metric(data_range=1.0)(a, b))
