import torch
import transformers
from report import report
from transformers import AutoConfig

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SMALL | {"vocab_size": 50, "intermediate_size": 32, "pad_token_id": 0}
DECODER = TEXT | {"num_key_value_heads": 1, "head_dim": 8, "bos_token_id": 1, "eos_token_id": 2}
MODELS = {
    "bert": ("MaskedLM", TEXT),
    "llama": ("CausalLM", DECODER),
    "qwen3": ("CausalLM", DECODER),
    "gemma2": ("CausalLM", DECODER),
    "mixtral": ("CausalLM", DECODER | {"num_local_experts": 4}),
    "t5": (
        "Seq2SeqLM",
        TEXT | {"d_ff": 32, "d_kv": 8, "num_layers": 2, "decoder_start_token_id": 0},
    ),
    "vit": ("ImageClassification", SMALL | {"image_size": 16, "patch_size": 8}),
}

for name, (task, sizes) in MODELS.items():
    torch.manual_seed(0)
    config = AutoConfig.for_model(name, **sizes)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config)
    tokens = torch.randint(3, 50, (2, 6))
    if name == "vit":
        loss = model(torch.randn(2, 3, 16, 16), labels=torch.tensor([0, 1])).loss
    else:
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    report(name, [loss, torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)])
    if model.can_generate():
        report(f"{name} generates", model.eval().generate(tokens, max_new_tokens=3))
