"""`utils.benchmark`, on a clock that the timed statement advances."""

import pytest

import minitorch as mt
from minitorch.utils import benchmark


def timer(seconds, **options):
    spent = []
    names = {"spent": spent, "seconds": seconds}
    return benchmark.Timer(
        "spent.append(seconds)", timer=lambda: sum(spent), globals=names, **options
    )


def test_each_way_gives_the_time_of_one_run():
    blocks = []
    blocked = timer(2e-4).blocked_autorange(lambda *block: blocks.append(block), 0.019)
    assert (blocked.number_per_run, len(blocked.times), len(blocks)) == (10, 10, 10)
    for result in (blocked, timer(2e-4).timeit(7), timer(2e-4).adaptive_autorange()):
        assert (result.mean, result.median, result.iqr) == pytest.approx((2e-4, 2e-4, 0))
        assert "200.00 us" in repr(result)


def test_the_statement_sees_its_setup_and_threads():
    before, seen = mt.get_num_threads(), []
    stmt = "seen.append((x.item(), torch.get_num_threads()))"
    benchmark.Timer(stmt, "x = torch.ones(())", globals={"seen": seen}, num_threads=3).timeit(1)
    assert set(seen) == {(1, 3)} and mt.get_num_threads() == before


def test_compare_has_a_cell_for_each_task():
    tasks = [(0.001, "small", "a"), (0.002, "small", "b"), (0.03, "large", "b")]
    results = [timer(t, label="dot", sub_label=s, description=d).timeit(2) for t, s, d in tasks]
    title, *lines = str(benchmark.Compare(results)).splitlines()
    assert title == "[dot], in ms" and results[0].sub_label == "small"
    cells = [[cell.strip() for cell in line.split("|")[1:]] for line in lines]
    assert cells == [["a", "b"], ["1.0", "2.0"], ["", "30.0"]]
