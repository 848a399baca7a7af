import numpy as np
import timm
import timm.optim
import torch
from PIL import Image
from report import report

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8))
with torch.inference_mode():
    report("pretrained", list(model(transform(picture)[None]).softmax(1).topk(3)))

MODELS = {
    "resnet10t": ("sgd", {}),
    "test_efficientnet": ("rmsproptf", {}),
    "mobilenetv3_small_050": ("lamb", {}),
    "test_convnext": ("adamw", {"drop_path_rate": 0.1}),
    "test_vit": ("lion", {"img_size": 32}),
    "swin_tiny_patch4_window7_224": (
        "nadamw",
        {"img_size": 32, "embed_dim": 12, "depths": (2, 2), "num_heads": (3, 6), "window_size": 4},
    ),
}
for name, (optimizer_name, options) in MODELS.items():
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=5, **options)
    optimizer = timm.optim.create_optimizer_v2(model, optimizer_name, lr=1e-4, weight_decay=0.01)
    images, labels, losses = torch.randn(8, 3, 32, 32), torch.randint(5, (8,)), []
    for _ in range(3):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    report(name, losses)
