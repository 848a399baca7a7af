"""What mpiexec runs for each worker of `spawn`: `python seat.py SOCKET`.

It hands its identity in the job to `spawn`, and stays alive until `spawn` lets it go. It imports
only the standard library, so that it starts at once.
"""

import json
import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(sys.argv[1])
        # MPICH's ranks talk to mpiexec through an inherited socket; Open MPI's need only variables.
        socket.send_fds(line, [b"!"], [int(os.environ["PMI_FD"])] if "PMI_FD" in os.environ else [])
        line.sendall(f"{json.dumps(dict(os.environ))}\n".encode())
        line.recv(1)
