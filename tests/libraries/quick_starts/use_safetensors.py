import torch
from report import report
from safetensors import safe_open
from safetensors.torch import load, load_file, load_model, save, save_file, save_model

torch.manual_seed(0)
tensors = {
    "odd": torch.arange(3, dtype=torch.uint8),
    "weight": torch.randn(4, 3),
    "half": torch.randn(3).bfloat16(),
    "mask": torch.rand(3) > 0.5,
    "empty": torch.zeros(0, 2),
}
save_file(tensors, "tensors.safetensors", metadata={"note": "a"})
for way, loaded in {"file": load_file("tensors.safetensors"), "bytes": load(save(tensors))}.items():
    report(way, [[name, str(x.dtype), x] for name, x in sorted(loaded.items())])

with safe_open("tensors.safetensors", framework="pt", device="cpu") as file:
    report("slice", [file.get_slice("weight")[1:3, :2], file.metadata()["note"]])


def tied():
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
    model[1].weight = model[0].weight
    return model


save_model(tied(), "tied.safetensors")
model = tied()
load_model(model, "tied.safetensors")
report("tied", model(torch.tensor([1, 4])))
