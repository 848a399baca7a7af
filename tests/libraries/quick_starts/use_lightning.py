import lightning as L
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.model_summary import ModelSummary
from report import checksums, report
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(L.LightningModule):
    def __init__(self, width=16):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(4, width), nn.ReLU(), nn.Linear(width, 2))
        self.example_input_array = torch.zeros(3, 4)

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, index):
        self.log("val_loss", nn.functional.cross_entropy(self(batch[0]), batch[1]))

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=1e-2)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


L.seed_everything(0)
x = torch.randn(64, 4)
data = TensorDataset(x, (x.sum(1) > 0).long())
train, validation = DataLoader(data, 16, shuffle=True), DataLoader(data, 32)

model = Classifier()
summary = ModelSummary(model, max_depth=2)
report("flops", [summary.total_flops, [sum(c.values()) for c in summary.flop_counts.values()]])
trainer = L.Trainer(max_epochs=2, gradient_clip_val=1.0, logger=TensorBoardLogger("logs"))
trainer.fit(model, train, validation)
report("validate", trainer.validate(model, validation)[0]["val_loss"])

path = trainer.checkpoint_callback.best_model_path
report("loaded", checksums(Classifier.load_from_checkpoint(path)))
resumed = L.Trainer(max_epochs=3)
resumed.fit(Classifier(), train, validation, ckpt_path=path)
report("resumed", [resumed.global_step, resumed.callback_metrics["val_loss"]])

fabric = L.Fabric(accelerator="cpu")
net = nn.Linear(4, 2)
net, optimizer = fabric.setup(net, torch.optim.SGD(net.parameters(), lr=0.1))
for inputs, labels in fabric.setup_dataloaders(train):
    optimizer.zero_grad()
    fabric.backward(nn.functional.cross_entropy(net(inputs), labels))
    optimizer.step()
report("fabric", checksums(net))
