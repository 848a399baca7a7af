"""Communication between processes, on MPI. Nothing loads MPI before `init_process_group`."""
# mypy: implicit-reexport

from minitorch.distributed import algorithms
from minitorch.distributed.collectives import *
from minitorch.distributed.errors import DistBackendError, DistError
from minitorch.distributed.groups import *
from minitorch.distributed.matrices import *
from minitorch.distributed.objects import *
from minitorch.distributed.point_to_point import *
from minitorch.distributed.process_group import ProcessGroup
from minitorch.distributed.reductions import ReduceOp
from minitorch.distributed.work import Work
