"""The ways to start a job."""

import os
import signal
import subprocess
import sys

import pytest

import minitorch as torch
from minitorch.distributed.launch import run_ranks
from minitorch.nn.parallel import DataParallel, data_parallel


def test_plain_python_is_a_world_of_one(launch):
    program = """
        import minitorch.multiprocessing, minitorch.nn.parallel
        assert dist.is_available() and not dist.is_initialized() and "mpi4py" not in sys.modules
        dist.init_process_group()
        print(dist.get_rank(), dist.get_world_size(), dist.get_backend())
        """
    assert launch(program) == (0, "0 1 mpi\n")


def test_a_launcher_that_mpi_cannot_see_is_refused(launch):
    status, output = launch("dist.init_process_group('gloo')", RANK="1", WORLD_SIZE="2")
    assert status != 0
    assert "WORLD_SIZE is 2, but MPI sees 1" in output and "minitorch run -n 2" in output


def test_a_missing_extra_says_how_to_install_it(launch):
    status, output = launch("sys.modules['mpi4py'] = None; dist.init_process_group()")
    assert status != 0
    assert "ImportError" in output and "pip install '.[mpi]'" in output


def test_too_low_a_thread_level_is_refused(launch):
    status, output = launch("dist.init_process_group()", MPI4PY_RC_THREAD_LEVEL="funneled")
    assert status != 0
    assert "RuntimeError" in output and "MPI_THREAD_MULTIPLE" in output


def test_a_chosen_thread_count_stays(launch):
    program = """
        if chosen := LAUNCHED_AS == "0":
            torch.set_num_threads(before := torch.get_num_threads())
        dist.init_process_group()
        assert torch.get_num_threads() == (before if chosen else 3)
        """
    assert launch(program, 2, OMP_NUM_THREADS="3") == (0, "")


def test_run_ranks_sets_pytorchs_variables(capfd):
    script = 'echo "$RANK $LOCAL_RANK $WORLD_SIZE $0 $1"'
    assert run_ranks(2, ["sh", "-c", script, ":", "a 'b"]) == 0
    assert sorted(capfd.readouterr().out.splitlines()) == ["0 0 2 : a 'b", "1 1 2 : a 'b"]


def test_run_ranks_sets_the_rest_of_torchruns_variables(capfd, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "1234")
    script = """echo $LOCAL_WORLD_SIZE $GROUP_RANK $GROUP_WORLD_SIZE $ROLE_NAME $ROLE_RANK \\
        $ROLE_WORLD_SIZE $MASTER_ADDR $MASTER_PORT \\
        $TORCHELASTIC_RUN_ID $TORCHELASTIC_RESTART_COUNT"""
    assert run_ranks(2, ["sh", "-c", script]) == 0
    lines = sorted(capfd.readouterr().out.splitlines())
    assert lines == [f"2 0 1 default {rank} 2 127.0.0.1 1234 none 0" for rank in range(2)]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_one_rank_keeps_every_core(capfd):
    script = "import os; print(len(os.sched_getaffinity(0)))"
    assert run_ranks(1, [sys.executable, "-c", script]) == 0
    assert int(capfd.readouterr().out) == len(os.sched_getaffinity(0))


def test_ranks_hear_that_the_launcher_was_asked_to_stop(tmp_path):
    rank = "trap 'touch saved; exit' TERM; echo ready; while :; do sleep 0.1; done"
    launcher = (
        "import sys, minitorch.distributed.launch as l; sys.exit(l.run_ranks(1, sys.argv[1:]))"
    )
    command = [sys.executable, "-c", launcher, "sh", "-c", rank]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"ready\n"
        job.terminate()
        assert job.wait(60) == 128 + signal.SIGTERM
    assert (tmp_path / "saved").exists()


def test_run_ranks_ends_the_job_with_the_status_of_a_rank_that_never_joined():
    assert run_ranks(2, ["sh", "-c", '[ "$RANK" = 1 ] && exit 3; sleep 30; exit 8']) == 3


SPAWN = """
    import minitorch.multiprocessing as mp
    from minitorch.nn.parallel import DistributedDataParallel

    def work(rank, world_size, results):
        {before}
        os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="12355")
        dist.init_process_group("gloo", rank=rank, world_size=world_size)
        {after}
        torch.manual_seed(rank)
        model = DistributedDataParallel(torch.nn.Linear(1, 1))
        model(torch.tensor([float(rank)])).backward()
        results.put(model.module.weight.grad.item())
        dist.destroy_process_group()

    if __name__ == "__main__":
        results = mp.get_context("{method}").SimpleQueue()
        mp.spawn(work, args=(3, results), nprocs=3, start_method="{method}")
        print([results.get() for _ in range(3)])
    """


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_the_usual_spawn_script(launch, method):
    assert launch(SPAWN.format(before="", after="", method=method)) == (0, "[1.0, 1.0, 1.0]\n")


def test_spawn_under_a_long_tmpdir(launch, tmp_path):
    (folder := tmp_path / ("t" * 120)).mkdir()
    program = SPAWN.format(before="", after="", method="fork")
    assert launch(program, TMPDIR=str(folder)) == (0, "[1.0, 1.0, 1.0]\n")


def test_spawn_needs_mpiexec_only_for_a_process_group(launch, tmp_path):
    (tmp_path / "mpiexec").write_text("#!/bin/sh\necho not today; exit 1")
    (tmp_path / "mpiexec").chmod(0o755)
    program = """
        import minitorch.multiprocessing as mp
        dist.launch.find_mpiexec = lambda: "./mpiexec"
        for nprocs, work in enumerate([dist.init_process_group, int, dist.init_process_group], 1):
            mp.spawn(lambda index: work(), nprocs=nprocs, start_method="fork")
            print(nprocs, "ended", flush=True)
        """
    status, output = launch(program)
    assert status != 0
    assert output.startswith("1 ended\n2 ended\n") and "not today" in output, output


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("", "1 / (rank - 1)", ["ProcessRaisedException: process 1", "ZeroDivisionError"]),
        ("", "rank == 1 and sys.exit(3)", ["process 1 terminated with exit code 3", "in work"]),
        ("", "rank == 1 and os.kill(os.getpid(), 9)", ["process 1 terminated with signal SIGKILL"]),
        ("", "if rank == 1: return", ["rank 1, which has exited"]),
        ("if rank == 1: return", "", ["process 1 ended, but others wait"]),
    ],
)
def test_a_failing_worker_ends_spawn(launch, before, after, words):
    status, output = launch(SPAWN.format(before=before, after=after, method="spawn"))
    assert status != 0
    assert all(word in output for word in words), output


def test_spawn_without_a_process_group(launch):
    program = """
        import minitorch.multiprocessing as mp

        def work(index, total):
            with total.get_lock():
                total.value += index + 1

        if __name__ == "__main__":
            total = mp.get_context("spawn").Value("i")
            context = mp.spawn(work, (total,), nprocs=2, join=False)
            while not context.join():
                pass
            process = mp.Process(target=work, args=(9, total))
            process.start()
            process.join()
            print(total.value, len(context.pids()))
        """
    assert launch(program) == (0, "13 2\n")


def test_data_parallel_runs_the_module():
    layer, x = torch.nn.Linear(3, 2), torch.ones(4, 3)
    wrapped = DataParallel(layer)
    assert list(wrapped.state_dict()) == ["module.weight", "module.bias"]
    assert wrapped(x).tolist() == data_parallel(layer, x).tolist() == layer(x).tolist()


STAND_IN = """
    import torch, torch.distributed as dist, torch.multiprocessing as mp

    def work(rank):
        dist.init_process_group("gloo", rank=rank, world_size=2)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
        model(torch.tensor([float(rank)])).backward()
        assert model.module.weight.grad == 0.5 and torch.Tensor.__module__.startswith("minitorch")
        if rank == 0:
            print("trained")

    if __name__ == "__main__":
        work(int(os.environ["LOCAL_RANK"])) if "RANK" in os.environ else mp.spawn(work, nprocs=2)
    """


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_pytorch_scripts_under_minitorch_run(launch, options):
    assert launch(STAND_IN, python=["-m", "minitorch", "run", *options]) == (0, "trained\n")
