import torch
from peft import LoraConfig, PeftModel, get_peft_model
from report import report
from transformers import GPT2Config, GPT2LMHeadModel


def base():
    torch.manual_seed(0)
    return GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2))


model = get_peft_model(base(), LoraConfig(task_type="CAUSAL_LM", r=2, fan_in_fan_out=True))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
tokens = torch.randint(50, (2, 6))
for step in range(3):
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    report(f"loss {step}", loss)
model.save_pretrained("adapter")
merged = PeftModel.from_pretrained(base(), "adapter").merge_and_unload()
report("merged", merged(tokens).logits[0, :, :3])
