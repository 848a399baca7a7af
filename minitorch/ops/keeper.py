"""Holds the descriptors that a process has sent, until they are received: `python keeper.py PID`.

A queue carries only bytes, and the sender may have ended by the time that they are read. So this
outlives the sender, for as long as something is unclaimed and the sender's parent PID lives. It
imports only the standard library, so that it starts at once.

Its input ends with the sender, and its output is a listening socket. A request is a name: with a
descriptor to leave it, and without one to claim it. The answer is one byte, with the descriptor.
"""

import collections
import contextlib
import os
import resource
import select
import socket
import sys

NAME_BYTES = 16

_held: dict[bytes, int] = {}
_unclaimed: collections.Counter[bytes] = collections.Counter()


def _answer(line: socket.socket) -> None:
    name, given, _, _ = socket.recv_fds(line, NAME_BYTES, 1)
    if given and _held.setdefault(name, given[0]) != given[0]:
        os.close(given[0])
    if name not in _held:
        return
    _unclaimed[name] += 1 if given else -1
    try:
        socket.send_fds(line, [b"!"], [] if given else [_held[name]])
    finally:
        if not _unclaimed[name]:
            del _unclaimed[name]
            os.close(_held.pop(name))


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _serve(door: socket.socket, parent: int) -> None:
    sender = [sys.stdin]
    while sender or (_held and parent and _is_alive(parent)):
        ready = select.select([door, *sender], [], [], None if sender else 0.5)[0]
        if door in ready:
            with contextlib.suppress(OSError), door.accept()[0] as line:
                _answer(line)
        elif ready:
            sender = []


if __name__ == "__main__":
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    os.closerange(3, soft)  # or whoever waits for the sender's pipes to close would wait for this
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with socket.socket(fileno=1) as door:
        try:
            _serve(door, int(sys.argv[1]))
        finally:
            os.unlink(door.getsockname())
            os.rmdir(os.path.dirname(door.getsockname()))
