"""Jobs run under a PMI-1 server that enforces Slurm's rules, and can give no mapping or keep back an address.

Slurm takes one request from each read, and fails a fence after five minutes. So no rank may send two requests at once,
or enter a fence while another still has work to do.
"""

import os
import select
import socket
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REPLIES = {
    "init": "response_to_init rc=0",
    "get_appnum": "appnum rc=0 appnum=-1",
    "get_universe_size": "universe_size rc=0 size=-1",
    "get_my_kvsname": "my_kvsname rc=0 kvsname=1.0",
    "put": "put_result rc=0",
    "finalize": "finalize_ack rc=0",
}
LIBRARIES = {"ucx": "libucp.so.0", "ofi": "libfabric.so.1"}


def serve(links: list[socket.socket], values: dict[str, str], folder: Path) -> Counter[socket.socket]:
    """Counts each rank's requests. While the file `withheld` is there, rank 0 is not told rank 2's address."""
    first, size, in_fence, last_heard = links[0], len(links), 0, time.monotonic()
    requests: Counter[socket.socket] = Counter()
    withheld: list[bytes] = []
    while links:
        if withheld and not (folder / "withheld").exists():
            first.sendall(withheld.pop())
        ready = select.select(links, [], [], 0.05)[0]
        last_heard = time.monotonic() if ready else last_heard
        assert time.monotonic() < last_heard + 60, "the job hangs"
        time.sleep(0.005)
        for link in ready:
            request = link.recv(1024).decode()
            if not request:
                links.remove(link)
                continue
            requests[link] += 1
            assert request.count("\n") == 1, f"one read brought {request!r}"
            fields = dict(word.split("=", 1) for word in request.split())
            if fields["cmd"] == "barrier_in":
                assert not (folder / "working").exists(), "a rank waits in a fence while another works"
                in_fence = (in_fence + 1) % size
                for waiting in [] if in_fence else links:
                    waiting.sendall(b"cmd=barrier_out rc=0\n")
            elif fields["cmd"] == "get":
                value = values.get(fields["key"])
                reply = (f"cmd=get_result rc=0 value={value}\n" if value else "cmd=get_result rc=1\n").encode()
                is_address = fields["key"].endswith("-2-0") and not fields["key"].startswith("report")
                if link is first and is_address and (folder / "withheld").exists():
                    withheld.append(reply)
                else:
                    link.sendall(reply)
            else:
                if fields["cmd"] == "put":
                    values[fields["key"]] = fields["value"]
                link.sendall(f"cmd={REPLIES[fields['cmd']]}\n".encode())
    return requests


def start(program: Path, rank: int, settings: dict[str, str]) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    near, far = socket.socketpair()
    with far:
        environment = os.environ | settings | {"PMI_FD": str(far.fileno()), "PMI_RANK": str(rank)}
        return near, subprocess.Popen(
            program, cwd=program.parent, env=environment, pass_fds=[far.fileno()], stdout=subprocess.DEVNULL
        )


def run(program: Path, size: int, has_mapping: bool = True, transport: str = "auto") -> int:
    """The mapping makes each rank a node. Returns the most requests that a rank has made."""
    if not program.exists():
        flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'c-tests'}"]
        source = ROOT / f"tests/launchers/{program.name}.c"
        subprocess.run([ROOT / "build/bin/mpicc", *flags, source, "-o", program], check=True)
    settings = {"PMI_SIZE": str(size), "VOLLEY_TRANSPORT": transport, "UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"}
    values = {"PMI_process_mapping": f"(vector,(0,{size},1))"} if has_mapping else {}
    ranks = [start(program, rank, settings) for rank in range(size)]
    try:
        requests = serve([link for link, _ in ranks], values, program.parent)
        assert [process.wait(60) for _, process in ranks] == [0] * size
        return max(requests.values())
    finally:
        for _, process in ranks:
            process.kill()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(folder / "far_apart", 3)
        print("ok   nodes that finish far apart")

        requests = run(folder / "nodes", 66, has_mapping=False)
        assert requests < 33, f"a rank has made {requests} requests"
        print(f"ok   66 ranks with no mapping, in {requests} requests each at most")

        for transport in ["tcp", *LIBRARIES]:
            if transport in LIBRARIES and not any(Path("/usr/lib").glob(f"*/{LIBRARIES[transport]}")):
                print(f"skip {transport}: {LIBRARIES[transport]} is not installed")
                continue
            (folder / "withheld").touch()
            run(folder / "late_address", 4, transport=transport)
            print(f"ok   {transport}: a first send does not wait for the launcher")


if __name__ == "__main__":
    main()
