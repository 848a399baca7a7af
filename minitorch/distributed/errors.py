"""The errors that communication raises."""

INSTALL_MPI = (
    "Distributed training needs the `mpi` extra. In minitorch's source folder run "
    "`pip install '.[mpi]'`, or add it with `pip install mpi4py mpich`. For a cluster's own MPI, "
    "load it and install mpi4py alone."
)


class DistError(RuntimeError):
    """The base of the errors that `minitorch.distributed` adds."""


class DistBackendError(DistError):
    """A call timed out, lost a rank that it needs, or met a different call on another rank."""
