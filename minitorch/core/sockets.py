"""Where this user's processes on one machine can reach each other."""

import os
import socket
import tempfile

_LONGEST_TMPDIR = 70  # a socket's whole path has about 100 bytes


def private_server() -> socket.socket:
    """A listening Unix socket, in a new folder of its own that the caller must remove."""
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR
    folder = tempfile.mkdtemp(prefix="minitorch-", dir=None if fits else "/tmp")
    return socket.create_server(f"{folder}/socket", family=socket.AF_UNIX)
