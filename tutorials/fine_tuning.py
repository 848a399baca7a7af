"""Teach a pretrained DistilBERT to tell good reviews from bad ones, with transformers.

minitorch run tutorials/fine_tuning.py
"""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased"
REVIEWS = {
    "bad": [
        "A dull story, badly told.",
        "I hated every minute of it.",
        "The acting is terrible.",
        "What a waste of an evening.",
        "The soup was cold and the waiter was rude.",
        "It broke on the second day.",
        "Boring, slow and far too long.",
        "The room was dirty and noisy.",
    ],
    "good": [
        "A moving story, beautifully told.",
        "I loved every minute of it.",
        "The acting is superb.",
        "What a way to spend an evening!",
        "The soup was delicious and the waiter was kind.",
        "It still works perfectly after years.",
        "Funny, clever and full of life.",
        "The room was clean and quiet.",
    ],
}
UNSEEN = [
    "A wonderful book.",
    "An awful, pointless film.",
    "The staff were friendly and helpful.",
    "The food was stale and overpriced.",
]

torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForSequenceClassification.from_pretrained(MODEL, id2label=dict(enumerate(REVIEWS)))

batch = tokenizer(REVIEWS["bad"] + REVIEWS["good"], padding=True, return_tensors="pt")
labels = torch.tensor([0] * 8 + [1] * 8)

optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
model.train()
for step in range(1, 13):
    loss = model(**batch, labels=labels).loss
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 4 == 0:
        print(f"step {step:2}: loss {loss.item():.2f}")

model.eval()
with torch.no_grad():
    scores = model(**tokenizer(UNSEEN, padding=True, return_tensors="pt")).logits
for text, label in zip(UNSEEN, scores.argmax(1).tolist(), strict=True):
    print(f"{model.config.id2label[label]:4} {text}")
