"""When a rank or the launcher dies, every rank soon ends, the first cause is named, and nothing is left behind."""

# Runs alone: it takes any new file in /dev/shm for a leak.

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OURS = [str(ROOT / "build/bin/mpiexec")]
HYDRA = ["mpiexec.hydra", "-launcher", "fork", "-iface", "lo"]
PMIX = ["orterun", "--oversubscribe", "--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo"]
# What each launcher, or the rank itself, says about rank 1's fault.
CAUSES = {
    "abort": "rank 1: MPI_Abort",
    "kill": "signal 9",
    "exit": "rank 1: .*status 0 without calling MPI_Finalize",
}
RANKS, ROUNDS, KILLS, SEED = 3, "100000", 200, 1
# The seconds within which every rank has to end, and those that anything else may take.
PROMPTLY, AT_ALL = 5, 60


def until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    found = [pid]
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += [member for child in (task / "children").read_text().split() for member in family(int(child))]
    return found


def is_rank(pid: int, folder: Path) -> bool:
    """Whether the process is a live rank of the job in `folder`."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cwd").readlink() == folder and Path(f"/proc/{pid}/exe").readlink().name == "traffic"
    return False


class Job:
    """It runs in a folder of its own, which also holds its temporary folder."""

    def __init__(self, scratch: Path, launcher: list[str], command: list[str]) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.temporary, self.log = self.folder / "tmp", self.folder / "log"
        self.temporary.mkdir()
        with self.log.open("a") as log:
            self.launcher = subprocess.Popen(
                [*launcher, "-n", str(RANKS), *command],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.temporary), "UCX_NET_DEVICES": "lo"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def ranks(self) -> list[int]:
        return [pid for pid in family(self.launcher.pid) if is_rank(pid, self.folder)]

    def reaches_first_round(self) -> bool:
        return until((self.folder / "running").exists, AT_ALL)

    def survivors(self) -> list[int]:
        """As `ranks`, with those that have lost their parents."""
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and is_rank(int(name), self.folder)]

    def verdict(self, cause: str) -> str:
        """Follows the fault, and returns what is wrong with the job's end, if anything is."""
        known = self.survivors()
        prompt = until(lambda: not any(is_rank(pid, self.folder) for pid in known), PROMPTLY)
        ended = until(lambda: self.launcher.poll() is not None, AT_ALL if prompt else 0)
        left = self.survivors()
        for pid in left + ([] if ended else family(self.launcher.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        status, output = self.launcher.wait(), self.log.read_text(errors="replace")
        if left or not (prompt and ended):
            return f"the job does not end\n{output}"
        if status == 0 or not re.search(cause, output):
            return f"wanted a failure and /{cause}/, got status {status} and:\n{output}"
        return ""


def rank_fails(scratch: Path, launcher: list[str], fault: str) -> str:
    job = Job(scratch, launcher, ["../traffic", ROUNDS, fault])
    job.reaches_first_round()
    return job.verdict(CAUSES[fault])


def launcher_dies(scratch: Path, launcher: list[str], starting: bool) -> str:
    """Behind a shell, the ranks get no signal. With `starting`, one is held back and the rest are in MPI_Init."""
    hold = "mkdir held 2> /dev/null && exec sleep 3; " * starting
    job = Job(scratch, launcher, ["sh", "-c", f"{hold}../traffic {ROUNDS} 2>> log; exit"])
    if not (until(lambda: len(job.ranks()) == RANKS - 1, AT_ALL) if starting else job.reaches_first_round()):
        return "the job does not start\n" + job.verdict("")
    time.sleep(0.5 * starting)
    # Hydra's proxy would end the ranks itself.
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in family(job.launcher.pid)}
    for pid in [pid for pid, name in names.items() if name.startswith("hydra_pmi")] + [job.launcher.pid]:
        os.kill(pid, signal.SIGKILL)
    return job.verdict("" if starting else "the launcher has died")


def random_kill(scratch: Path, seed: int) -> str:
    """Half of the kills come within the first 30 ms, and so mostly during start-up."""
    dice = random.Random(seed)
    on_network = [*OURS, "-x", f"VOLLEY_TRANSPORT={dice.choice(['tcp', 'ucx'])}"]
    launcher = dice.choice([OURS, OURS, on_network, HYDRA if shutil.which(HYDRA[0]) else OURS])
    job = Job(scratch, launcher, ["../traffic", ROUNDS])
    until(lambda: len(job.ranks()) == RANKS, AT_ALL)
    time.sleep(dice.uniform(0, dice.choice([0.03, 0.3])))
    os.kill(job.ranks()[dice.randrange(RANKS)], signal.SIGKILL)
    # Hydra may itself fail, even without a word, when a rank dies in a fence.
    cause = "" if launcher is HYDRA else CAUSES["kill"]
    wrong = job.verdict(cause) or " ".join(f"{path.name} is left" for path in job.temporary.iterdir())
    return wrong and f"seed {seed}: {wrong}"


def report(label: str, wrong: str) -> bool:
    print(f"FAIL {label}: {wrong}" if wrong else f"ok   {label}", flush=True)
    return not wrong


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        scratch = Path(folder).resolve()
        source, headers = ROOT / "tests/faults/traffic.c", f"-I{ROOT}/c-tests"
        subprocess.run([f"{ROOT}/build/bin/mpicc", "-O1", headers, str(source), "-o", f"{folder}/traffic"], check=True)
        cases: dict[str, Callable[[], str]] = {}
        for name, launcher in (("Volley's mpiexec", OURS), ("Hydra", HYDRA), ("PMIx", PMIX)):
            if not shutil.which(launcher[0]):
                print(f"skip {name}: {launcher[0]} is not installed")
                continue
            cases |= {f"{name}, {fault}": partial(rank_fails, scratch, launcher, fault) for fault in CAUSES}
            cases[f"{name}, killed itself"] = partial(launcher_dies, scratch, launcher, False)
            cases[f"{name}, killed during start-up"] = partial(launcher_dies, scratch, launcher, True)
        passed = list(map(report, cases, pool.map(lambda case: case(), cases.values())))

        before = set(os.listdir("/dev/shm"))
        wrong = list(filter(None, pool.map(partial(random_kill, scratch), range(SEED, SEED + KILLS))))
        wrong += [f"/dev/shm/{name} is left" for name in set(os.listdir("/dev/shm")) - before]
        passed.append(report(f"{KILLS} kills at random moments", "\n".join(wrong)))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
