"""Deep graphs and cycles are freed, memory stays flat, and a process can fork, stop and exit."""

import gc
import os
import subprocess
import sys
import weakref

import pytest

import minitorch as mt

DEPTH = 20_000


class Passing(mt.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.also = x
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad


def hooked(x):
    y = x * 1
    y.register_hook(lambda grad, earlier=x: grad)
    return y


def written_through_a_view(x):
    x[:1].add_(1)
    return x


LINKS = [lambda x: x * x.new_ones(1), lambda x: x.view(2), Passing.apply, hooked]


@pytest.mark.parametrize("differentiates", [True, False])
@pytest.mark.parametrize("link", [*LINKS, written_through_a_view])
def test_a_deep_graph(link, differentiates):
    leaf = mt.ones(2, requires_grad=True)
    x = leaf.clone()
    first = weakref.ref(x.grad_fn)
    for _ in range(DEPTH):
        x = link(x)
    if differentiates:
        x.sum().backward()
        assert leaf.grad.tolist() == [1, 1]
    del x
    assert first() is None


class Keeping(mt.autograd.Function):
    @staticmethod
    def forward(ctx, x, how):
        y = x * 2
        ctx.save_for_backward(x, y)
        ctx.kept = {"output": y, "itself": ctx}[how]
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * 2, None


def packed_with_itself(x):
    box = []
    with mt.autograd.graph.saved_tensors_hooks(lambda saved: (saved, box), lambda pair: pair[0]):
        box.append(x.exp())


def own_gradient(x):
    x.retain_grad()
    (x * x).sum().backward(create_graph=True)


CYCLES = [
    lambda x: x.register_hook(lambda grad: x),
    lambda x: x.grad_fn.register_hook(lambda *grads: x),
    lambda x: x.grad_fn.register_prehook(lambda grads: x),
    lambda x: (leaf := x.detach().requires_grad_()).register_post_accumulate_grad_hook(
        lambda _: (leaf, x)
    ),
    lambda x: setattr(x, "view", x[:1]),
    lambda x: Keeping.apply(x, "output"),
    lambda x: Keeping.apply(x, "itself"),
    lambda x: x.add_(Keeping.apply(x, "output")),
    lambda x: x.mul_(x.sin()).exp_(),
    packed_with_itself,
    own_gradient,
]


@pytest.mark.parametrize("tie", CYCLES)
def test_no_cycle_leaks(tie):
    held = []
    for _ in range(3):
        x = mt.ones(2, requires_grad=True) * 2
        held += [weakref.ref(x), weakref.ref(x.grad_fn)]
        tie(x)
    del x
    gc.collect()
    assert all(each() is None for each in held)


def test_calls_that_succeed_or_fail_leave_reference_counts_alone():
    x, index, number = mt.ones(3, requires_grad=True), mt.tensor([7]), 12345.678

    def work():
        (mt.cat([x, x]).mul(number).var() + x[1]).backward()
        for failing in (lambda: x[index], lambda: x[7], lambda: x.add_(number)):
            with pytest.raises((IndexError, RuntimeError)):
                failing()

    def counts():
        gc.collect()
        return [*map(sys.getrefcount, (x, x._spec, x._storage, x._edge[0], index, number))]

    for _ in range(4):
        work()
    before = counts()
    for _ in range(20):
        work()
    assert counts() == before


def run_script(source, timeout=100):
    """In a process of its own, with the copy of minitorch that this one has."""
    path = os.path.dirname(os.path.dirname(mt.__file__))
    prelude = f"import sys; sys.path.insert(0, {path!r}); import minitorch as mt\n"
    command = [sys.executable, "-c", prelude + source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="it holds freed memory back")
def test_memory_is_flat_over_a_hundred_thousand_shapes():
    sizes = run_script(
        """
import itertools, pathlib, random
shapes = list(itertools.product(range(1, 11), repeat=5))
random.Random(0).shuffle(shapes)  # or the tensors themselves would grow
for i, shape in enumerate(shapes):
    x = mt.ones(shape, requires_grad=True)
    for _ in range(1 + 2 * (i % 16 == 0)):  # so that some get scripts
        (x * 2).transpose(0, 1).sum(1).sum().backward()
    if i in (30_000, 99_999):
        print(pathlib.Path("/proc/self/statm").read_text().split()[1])
""",
        timeout=900,
    )
    early, late = map(int, sizes.split())
    assert late < 1.1 * early


def test_daemon_threads_may_be_inside_ops_at_exit():
    run_script("""
import threading, time
def train(size):
    x = mt.ones(size, size, requires_grad=True)
    x.register_hook(lambda grad: time.sleep(1e-4))
    while True:
        (x @ x + x).softmax(1).var(1).sum().backward()
for size in (4, 4, 200, 200):
    threading.Thread(target=train, args=(size,), daemon=True).start()
time.sleep(0.2)
""")


@pytest.mark.parametrize("rows", [1, 8])
def test_a_daemon_thread_may_be_inside_a_fourier_transform_at_exit(rows):
    run_script(f"""
import threading, time
x = mt.ones({rows}, 16384)
mt.fft.rfft(x)
def transform():
    while True:
        mt.fft.rfft(x)
threading.Thread(target=transform, daemon=True).start()
time.sleep(0.05)
""")


def test_a_child_forked_while_a_thread_computes_can_compute():
    run_script("""
import os, signal, threading
def step(x):
    return mt.autograd.grad((x @ x).sum(), x)[0][0, 0].item()
def work():
    while not done.is_set():
        step(x)
mt.set_num_threads(2)
x, done = mt.ones(200, 200, requires_grad=True), threading.Event()
step(x)
thread = threading.Thread(target=work)
thread.start()
try:
    for _ in range(5):
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(step(x) != 400)
        assert os.waitpid(child, 0)[1] == 0
finally:
    done.set()
""")


def test_ctrl_c_stops_a_backward_pass_that_runs_no_python():
    run_script("""
import signal
def interrupt(grad):
    signal.setitimer(signal.ITIMER_REAL, 0.002)
signal.signal(signal.SIGALRM, signal.default_int_handler)
y = x = mt.ones(1 << 16, requires_grad=True)
for _ in range(5000):
    y = y * -1
handle = y.register_hook(interrupt)
try:
    y.sum().backward(retain_graph=True)
    sys.exit("it went on")
except KeyboardInterrupt:
    assert x.grad is None and mt.is_grad_enabled()
handle.remove()
y.sum().backward()
assert x.grad.eq(1).all()
""")
