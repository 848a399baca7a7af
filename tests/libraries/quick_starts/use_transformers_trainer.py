import torch
from report import checksums, report
from transformers import (
    AutoModelForSequenceClassification,
    DistilBertConfig,
    Trainer,
    TrainingArguments,
    set_seed,
)

set_seed(0)
data = [{"input_ids": torch.randint(1, 50, (8,)), "labels": i % 2} for i in range(16)]
config = DistilBertConfig(vocab_size=50, dim=16, n_layers=1, n_heads=2, hidden_dim=32)
arguments = TrainingArguments(
    "run",
    num_train_epochs=2,
    per_device_train_batch_size=4,
    learning_rate=1e-2,
    eval_strategy="epoch",
    save_strategy="epoch",
    logging_steps=2,
)


def new_trainer():
    model = AutoModelForSequenceClassification.from_config(config)
    return Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8])


trainer = new_trainer()
trainer.train()
for key in ("loss", "grad_norm", "eval_loss"):
    report(key, [line[key] for line in trainer.state.log_history if key in line])
report("predictions", trainer.predict(data[:3]).predictions)
trainer.save_model("final")
report("saved", checksums(AutoModelForSequenceClassification.from_pretrained("final")))

resumed = new_trainer()
resumed.train(resume_from_checkpoint="run/checkpoint-4")
report("resumed", checksums(resumed.model))
