import torch
from report import report
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
    set_seed,
)

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
prompt = tokenizer("The secret to baking a good cake is", return_tensors="pt")
ways = {"greedy": {}, "beams": {"num_beams": 3}, "sampled": {"do_sample": True, "top_p": 0.9}}
for way, options in ways.items():
    set_seed(0)
    report(way, tokenizer.decode(model.generate(**prompt, max_new_tokens=8, **options)[0]))
generator = pipeline("text-generation", model=model, tokenizer=tokenizer)
report("pipeline", generator("Hello,", max_new_tokens=4, do_sample=False)[0]["generated_text"])

set_seed(0)
name = "distilbert/distilbert-base-uncased"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=2)
report("new head", model.classifier.weight[:, :4])
batch = tokenizer(["A fine film.", "Dull, and far too long."], padding=True, return_tensors="pt")
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
model.train()
for step in range(2):
    loss = model(**batch, labels=torch.tensor([1, 0])).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    report(f"loss {step}", loss)
