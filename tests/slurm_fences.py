"""A job keeps to Slurm's rules for PMI, under a server that enforces them.

Slurm takes one request from each read, and fails a fence after five minutes. So no rank may send two requests at once,
or enter a fence while another still has work to do.
"""

import os
import select
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RANKS = 3
REPLIES = {
    "init": "response_to_init rc=0",
    "get_appnum": "appnum rc=0 appnum=-1",
    "get_universe_size": f"universe_size rc=0 size={RANKS}",
    "get_my_kvsname": "my_kvsname rc=0 kvsname=1.0",
    "put": "put_result rc=0",
    "finalize": "finalize_ack rc=0",
}


def serve(links: list[socket.socket], working: Path) -> None:
    values = {"PMI_process_mapping": f"(vector,(0,{RANKS},1))"}
    in_fence = 0
    while links:
        ready = select.select(links, [], [], 60)[0]
        assert ready, "the job hangs"
        time.sleep(0.005)
        for link in ready:
            request = link.recv(1024).decode()
            if not request:
                links.remove(link)
                continue
            assert request.count("\n") == 1, f"one read brought {request!r}"
            fields = dict(word.split("=", 1) for word in request.split())
            if fields["cmd"] == "barrier_in":
                assert not working.exists(), "a rank waits in a fence while another works"
                in_fence = (in_fence + 1) % RANKS
                for waiting in [] if in_fence else links:
                    waiting.sendall(b"cmd=barrier_out rc=0\n")
            elif fields["cmd"] == "get":
                link.sendall(f"cmd=get_result rc=0 value={values[fields['key']]}\n".encode())
            else:
                if fields["cmd"] == "put":
                    values[fields["key"]] = fields["value"]
                link.sendall(f"cmd={REPLIES[fields['cmd']]}\n".encode())


def start(rank: int, folder: Path) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    near, far = socket.socketpair()
    with far:
        settings = {"PMI_FD": str(far.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(RANKS), "UCX_NET_DEVICES": "lo"}
        return near, subprocess.Popen("./far_apart", cwd=folder, env=os.environ | settings, pass_fds=[far.fileno()])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, source = Path(scratch), ROOT / "tests/launchers/far_apart.c"
        flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'c-tests'}"]
        subprocess.run([ROOT / "build/bin/mpicc", *flags, source, "-o", folder / "far_apart"], check=True)
        ranks = [start(rank, folder) for rank in range(RANKS)]
        try:
            serve([link for link, _ in ranks], folder / "working")
            assert [process.wait(60) for _, process in ranks] == [0] * RANKS
        finally:
            for _, process in ranks:
                process.kill()
    print("ok   nodes that finish far apart")


if __name__ == "__main__":
    main()
