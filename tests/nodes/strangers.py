"""strangers.py PROGRAM: pesters each port on which the ranks of talk.c listen in this network namespace.

The ranks begin to connect to each other during the flood. It prints the most descriptors that one has gained.
"""

import os
import random
import re
import resource
import socket
import ssl
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]
dice = random.Random(1)


def listeners(program: str) -> dict[Address, int]:
    """With the id of each one's process."""
    listing = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True, check=True).stdout
    # Ranks also inherit the socket on which the launcher listens.
    listing = re.sub(r'.*"mpiexec.*', "", listing)
    found = re.findall(rf' \[?([\w.:]+)\]?(%\w+)?:(\d+) .*"{program}",pid=(\d+)', listing)
    return {(host + scope, int(port)): int(pid) for host, scope, port, pid in found}


def client_hello() -> bytes:
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, server_hostname="rank").do_handshake()
    return sent.read()


def assert_hangs_up(address: Address, message: bytes) -> None:
    with socket.create_connection(address, 20) as stranger, suppress(ConnectionError):
        stranger.sendall(message)
        assert stranger.recv(1) == b"", f"{address} has answered {message[:40]!r}"


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ports = listeners(sys.argv[1])
    before, gained = {pid: descriptors(pid) for pid in ports.values()}, 0
    wrong_secrets = [dice.randbytes(16) + bytes([rank, 0, 0, 0, 1]) + client_hello() for rank in range(4)]
    for address in ports:
        for message in [b"GET / HTTP/1.1\r\nHost: rank\r\n\r\n", bytes(64), dice.randbytes(1 << 20), *wrong_secrets]:
            assert_hangs_up(address, message)
    silent: deque[socket.socket] = deque()
    end = time.monotonic() + 60
    for count in range(1_000_000):
        if count == 200:
            Path("begin").touch()
        for address in ports:
            silent.append(socket.create_connection(address, 20))
            with suppress(ConnectionError):
                silent[-1].send(dice.randbytes(dice.choice([0, 0, 5])))
        while len(silent) > 900:
            silent.popleft().close()
        gained = max(gained, *(descriptors(pid) - own for pid, own in before.items()))
        if count >= 400 and Path("talked").exists():
            break
        assert time.monotonic() < end, "the ranks have not talked"
    print(f"{len(ports)} ports, and {gained} more descriptors")


main()
