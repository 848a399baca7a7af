"""`minitorch codegen`."""

import pytest

from minitorch import codegen
from minitorch.cli import main

TABLE = """\
- func: cubed(Tensor self) -> Tensor
  variants: function
  elementwise: self * self * self
  derivatives: {self: 3 * grad * self * self}
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "ops.yaml").write_text(TABLE)
    return tmp_path / "ops.yaml"


def test_codegen_writes_a_module(table):
    assert main(["codegen", str(table), "-o", str(table.with_suffix(".py"))]) == 0
    assert table.with_suffix(".py").read_text() == codegen.user_module(table)


def test_check_and_list_default_to_the_built_in_table(table, capsys):
    assert main(["codegen", "--check"]) == 0
    assert "native_functions" in capsys.readouterr().out
    assert main(["codegen", "--list"]) == 0
    assert "transpose" in capsys.readouterr().out
    assert main(["codegen", "--list", str(table)]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["op", "cubed"]


def test_a_mistake_is_one_line_and_spares_the_old_module(table, capsys):
    table.write_text(TABLE.replace("3 * grad", "3 * grd"))
    module = table.with_suffix(".py")
    module.write_text("old")
    assert main(["codegen", str(table), "-o", str(module)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"{table}:4: cubed:") and "grd" in line
    assert module.read_text() == "old"


def test_a_missing_table(tmp_path, capsys):
    assert main(["codegen", "--check", str(tmp_path / "absent.yaml")]) == 1
    assert "absent.yaml" in capsys.readouterr().err


def test_the_table_is_never_overwritten(table):
    with pytest.raises(SystemExit, match="2"):
        main(["codegen", str(table), "-o", str(table)])
    assert table.read_text() == TABLE
