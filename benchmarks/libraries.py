#!/usr/bin/env python3
"""Time transformers and stable-baselines3 on minitorch and on PyTorch, side by side.

    python libraries.py [TASK ...] [--least RATIO] [--rounds N] [--small]

It needs PyTorch, transformers and stable-baselines3, and downloads two models. Both sides run the
same source, and take turns as in program_step.py. The first results must agree.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable

from program_step import compare
from train_step import peak_mb

Task = Callable[[], list[float]]


def fine_tune(small: bool) -> Task:
    """One step of AdamW on DistilBERT, with dropout, for 16 texts of up to 128 tokens."""
    import torch
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained("distilbert/distilbert-base-uncased")
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=5e-5, fused=True)  # as Trainer's
    count, length = (2, 8) if small else (16, 128)
    tokens, labels = torch.randint(1000, 30000, (count, length)), torch.randint(2, (count,))
    mask = torch.arange(length) < torch.randint(length // 2, length, (count, 1))

    def step() -> list[float]:
        optimizer.zero_grad()
        loss = model(tokens, attention_mask=mask.long(), labels=labels).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return [loss.item(), norm.item()]

    return step


def generate(small: bool) -> Task:
    """32 greedy tokens from DistilGPT2."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, count = "distilbert/distilgpt2", 2 if small else 32
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
    )
    prompt = tokenizer("The secret to baking a good cake is", return_tensors="pt")
    options = {"min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
    return lambda: model.generate(**prompt, **options)[0].tolist()


def ppo(small: bool) -> Task:
    """One round of PPO on CartPole with its defaults: 2,048 steps, and ten epochs on them."""
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "CartPole-v1", n_steps=64 if small else 2048, seed=0)

    def learn() -> list[float]:
        model.learn(model.n_steps, reset_num_timesteps=False)
        return [parameter.norm().item() for parameter in model.policy.parameters()]

    return learn


TASKS = {task.__name__: task for task in (fine_tune, generate, ppo)}


def serve(name: str, library: str, small: bool) -> None:
    if library == "minitorch":
        from minitorch.compat import standin

        standin.in_this_process()
        standin.in_child_processes()
    import torch

    torch.manual_seed(0)
    task = TASKS[name](small)
    first = task()
    task()
    print(json.dumps(first), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        task()
        print(json.dumps([1e3 * (time.perf_counter() - start), peak_mb()]), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="TASK")
    parser.add_argument("--least", type=float, default=0.0, help="speed-up for each to reach")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--small", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        serve(args.tasks[0], args.child, args.small)
        return 0

    least = min(compare(name, ["--small"] * args.small, args.rounds) for name in args.tasks)
    return 0 if least > 0 and least >= args.least else 1


if __name__ == "__main__":
    sys.exit(main())
