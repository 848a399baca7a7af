"""A job never hangs: when one rank fails, the job ends and says why."""

from pathlib import Path

import pytest


def job(rank_one, the_others="dist.all_reduce(torch.ones(3))"):
    return f"""
        def culprit():
            {rank_one}

        dist.init_process_group()
        try:
            if dist.get_rank() == 1:
                culprit()
            else:
                {the_others}
        finally:
            dist.destroy_process_group()
        """


@pytest.mark.parametrize(
    ("rank_one", "the_others", "words"),
    [
        ("1 / 0", "dist.barrier()", ["in culprit", "ZeroDivisionError", "rank 1 failed"]),
        ("1 / 0", "time.sleep(600)", ["in culprit", "ZeroDivisionError"]),
        ("sys.exit(3)", "time.sleep(600)", ["in culprit", "SystemExit: 3"]),
        ("sys.exit(0)", "dist.barrier()", ["in culprit", "barrier() on rank", "rank 1, which has"]),
        ("raise SystemExit(3)", "dist.barrier(async_op=True).wait()", ["rank 1, which has exited"]),
        ("pass", "dist.recv(torch.ones(1), 1)", ["recv(float32[1]", "rank 1, which has exited"]),
        ("os.kill(os.getpid(), 9)", "dist.barrier()", []),
        ("dist.barrier()", "dist.broadcast(torch.ones(1), 0)", ["disagree", "rank 1: barrier()"]),
    ],
)
def test_one_failing_rank_ends_the_job(launch, rank_one, the_others, words):
    status, output = launch(job(rank_one, the_others), 3)
    assert status != 0
    assert all(word in output for word in words), output


def test_a_timeout_names_the_call_and_the_missing_rank(launch):
    status, output = launch(
        job("time.sleep(600)", "dist.barrier(timeout=timedelta(seconds=0.3))"), 2
    )
    assert status != 0
    assert "barrier() timed out on rank 0 after 0.3 s of waiting for rank(s) [1]" in output


@pytest.mark.parametrize("ending", ["1 / 0", "sys.exit(3)"])
def test_a_failure_before_joining_ends_the_job(launch, ending):
    program = f"""
        if LAUNCHED_AS == "1":
            {ending}
        dist.init_process_group()
        """
    status, output = launch(program, 2)
    assert status != 0
    assert "rank 1 failed" in output


def test_ranks_may_finish_at_different_times(launch):
    program = """
        dist.init_process_group()
        try:
            sys.exit(2)
        except SystemExit:
            pass
        if dist.get_rank() == 1:
            dist.send(torch.ones(1), 0)
        elif dist.get_rank() == 2:
            sys.exit(0)
        else:
            time.sleep(1)
            print("from", dist.recv(torch.ones(1)))
        """
    assert launch(program, 3) == (0, "from 1\n")


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_shared_memory_has_no_name_to_leave_behind(launch):
    program = """
        dist.init_process_group()
        with open("/proc/self/maps") as maps:
            shared = [line for line in maps if "/dev/shm/mpich" in line]
        assert all("(deleted)" in line for line in shared), shared
        """
    assert launch(program, 2) == (0, "")


UNEVEN = """
    dist.init_process_group()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.{layer})
    for _ in range(2 + (dist.get_rank() == {busier})):
        model(torch.ones(3, 2)).sum().backward()
    {meeting}
    """


@pytest.mark.parametrize(
    ("layer", "busier", "meeting"),
    [
        ("Linear(2, 2)", 1, "dist.barrier()"),
        ("BatchNorm1d(2)", 1, "dist.all_reduce(torch.ones(1), async_op=True).wait()"),
        ("BatchNorm1d(2)", 0, "dist.recv(torch.ones(1), 0)"),
    ],
)
def test_uneven_steps_fail_at_once(launch, layer, busier, meeting):
    status, output = launch(UNEVEN.format(layer=layer, busier=busier, meeting=meeting), 2)
    assert status != 0
    assert "DistributedDataParallel" in output and "equally many batches" in output, output


def test_an_early_failure_greets_the_launcher_before_it_aborts(launch):
    """Slurm takes any first message for the greeting."""
    program = """
        import socket
        ours, theirs = socket.socketpair()
        os.environ["PMI_FD"] = str(theirs.fileno())
        ours.send(b"cmd=response_to_init rc=0\\n")
        dist.rank.abort_without_mpi(3)
        print(*(line.split()[0] for line in ours.recv(999).decode().splitlines()))
        ours.close(), theirs.close()
        """
    assert launch(program) == (0, "cmd=init cmd=abort\n")
