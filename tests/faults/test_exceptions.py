"""After an exception at any point of a training step, the next step is right."""

import contextlib
import copy
import inspect
import itertools
import sys

import pytest

import minitorch as torch
from minitorch import nn
from minitorch.autograd import engine
from minitorch.utils.checkpoint import checkpoint


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True))
        self.recomputed = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(64, 8))
        self.head = nn.Linear(8, 2)

    def forward(self, images):
        features = checkpoint(self.recomputed, self.conv(images), use_reentrant=False)
        with torch.autocast("cpu"):
            return self.head(features).float()


class Trainer:
    def __init__(self):
        torch.manual_seed(0)
        self.model, self.images = Net(), torch.randn(4, 3, 4, 4)
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.steps = 0
        self.optimizer.register_step_post_hook(self.count)
        self.start = copy.deepcopy((self.model.state_dict(), self.optimizer.state_dict()))
        self.expected = self.step_from_the_start()

    def count(self, *_):
        self.steps += 1

    def step(self):
        self.optimizer.zero_grad()
        self.model(self.images).square().mean().backward()
        self.optimizer.step()

    def step_from_the_start(self):
        self.model.load_state_dict(self.start[0])
        self.optimizer.load_state_dict(self.start[1])
        torch.manual_seed(1)
        self.steps = 0
        self.step()
        tensors = [*self.model.state_dict().values(), *(p.grad for p in self.model.parameters())]
        return self.steps, [tensor.numpy().tobytes() for tensor in tensors]

    def assert_usable(self):
        assert torch.is_grad_enabled()
        assert not torch.is_autocast_enabled("cpu")
        assert not engine._passes.running
        assert sys.float_info.min / 2 > 0  # the kernels' float mode is gone
        assert self.step_from_the_start() == self.expected


HOOKS = {
    "forward pre": lambda t: t.model.head.register_forward_pre_hook,
    "forward": lambda t: t.model.recomputed.register_forward_hook,
    "backward pre": lambda t: t.model.head.register_full_backward_pre_hook,
    "backward": lambda t: t.model.head.register_full_backward_hook,
    "gradient": lambda t: t.model.conv[0].weight.register_hook,
    "accumulated": lambda t: t.model.head.weight.register_post_accumulate_grad_hook,
    "step pre": lambda t: t.optimizer.register_step_pre_hook,
    "step post": lambda t: t.optimizer.register_step_post_hook,
}


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_that_raises(hook, error):
    def fail(*_):
        raise error

    trainer = Trainer()
    with HOOKS[hook](trainer)(fail), pytest.raises(error):
        trainer.step()
    trainer.assert_usable()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_backward_that_raises_inside_another(error):
    class Fails(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())

        @staticmethod
        def backward(ctx, grad):
            raise error

    trainer, x = Trainer(), torch.ones(2, requires_grad=True)
    with pytest.raises(error):
        checkpoint(Fails.apply, x, use_reentrant=True).sum().backward(create_graph=False)
    trainer.assert_usable()


@contextlib.contextmanager
def interrupting(call):
    """Python delivers Ctrl-C when a function starts. Deliver it at the start of this one.

    No `__exit__` in Python can guard its own start, and a closing generator swallows errors.
    """
    calls = itertools.count()

    def profile(frame, event, _):
        code = frame.f_code
        is_exempt = code.co_name == "__exit__" or code.co_flags & inspect.CO_GENERATOR
        if event == "call" and not is_exempt and next(calls) == call:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_ctrl_c_anywhere_in_a_step(stride):
    trainer = Trainer()
    for call in itertools.count(0, stride):
        try:
            with interrupting(call):
                trainer.step()
            break
        except KeyboardInterrupt:
            pass
        trainer.assert_usable()
    assert call > 100
