from report import report
from torch import nn
from torchinfo import summary

model = nn.Sequential(
    nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(676, 10)
)
report("convolutions", str(summary(model, input_size=(64, 1, 28, 28), verbose=0)))
report("recurrent", str(summary(nn.LSTM(8, 16, 2), input_size=(5, 2, 8), verbose=0)))
