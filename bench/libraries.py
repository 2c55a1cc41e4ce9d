"""The MPI libraries that are installed, and how to build for and launch on each. All traffic stays on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
RESULTS = BUILD / "bench"
CORES = len(os.sched_getaffinity(0))
Settings = dict[str, str]

ENVIRONMENT = {
    "MPICH_CC": "cc",
    "OMPI_CC": "cc",
    "UCX_NET_DEVICES": "lo",
    "FI_TCP_IFACE": "lo",
    "FI_PROVIDER": "tcp",
    "I_MPI_FABRICS": "shm",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct,usnic",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
OPEN_MPI_ON_UCX = {
    "OMPI_MCA_pml": "ucx",
    "OMPI_MCA_osc": "ucx",
    "OMPI_MCA_opal_common_ucx_tls": "any",
    "OMPI_MCA_opal_common_ucx_devices": "any",
}
# What sends all of a family's traffic over TCP on loopback. Volley's network is chosen apart.
OVER_TCP = {
    "volley": {"UCX_TLS": "tcp,self"},
    "openmpi": {
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_osc": "rdma",
    },
    "intel": {"I_MPI_FABRICS": "ofi", "I_MPI_COLL_INTRANODE": "pt2pt"},
}
# What an expert would try on each family, by the trait of the case that calls for it.
TUNING: dict[str, dict[str, list[Settings]]] = {
    "volley": {},
    "openmpi": {
        "any": [OPEN_MPI_ON_UCX],
        "large": [{"OMPI_MCA_smsc": "^cma"}],
        "shares_cores": [{"OMPI_MCA_mpi_yield_when_idle": "1"}],
    },
    "mpich": {
        "large": [{"MPIR_CVAR_CH4_CMA_ENABLE": "0"}, {"MPIR_CVAR_CH4_CMA_ENABLE": "1"}],
        "shares_cores": [{"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}],
        "threads": [{"MPIR_CVAR_CH4_NUM_VCIS": "17"}],
        "busy_target": [{"MPIR_CVAR_ASYNC_PROGRESS": "1"}],
    },
    "intel": {
        "shares_cores": [{"I_MPI_SPIN_COUNT": "1", "I_MPI_THREAD_YIELD": "2"}, {"I_MPI_WAIT_MODE": "1"}],
        "busy_target": [{"I_MPI_ASYNC_PROGRESS": "1"}],
    },
}


@dataclass(frozen=True)
class Library:
    name: str
    family: str
    compiler: Path
    launcher: Path

    def program(self, name: str) -> Path:
        return RESULTS / f"{name}-{self.name}"

    def environment(self) -> Settings:
        folder = self.launcher.parent
        own = {"PATH": f"{folder}:{os.environ['PATH']}", "I_MPI_ROOT": str(folder.parent)}
        return {**os.environ, **ENVIRONMENT, **own}

    def compile(self, program: str) -> None:
        RESULTS.mkdir(exist_ok=True)
        lib = self.launcher.parent.parent / "lib"
        flags = ["-O3", "-pthread", "-Wno-stringop-overflow", f"-Wl,-rpath,{lib}", "-Wl,--allow-shlib-undefined"]
        files: list[str | Path] = [HERE / f"{program}.c", "-o", self.program(program)]
        subprocess.run([self.compiler, *flags, *files], env=self.environment(), check=True)

    def tunings(self, traits: set[str]) -> list[Settings]:
        """Its defaults, then the other settings that are worth trying."""
        worthwhile = (tried for trait, tried in TUNING[self.family].items() if trait in traits or trait == "any")
        return [{}, *(settings for tried in worthwhile for settings in tried)]

    def yielding(self) -> list[Settings]:
        """The settings that make it give up a shared core. Without them a peer spins through its time slices."""
        return TUNING[self.family].get("shares_cores", [{}])

    def command(self, ranks: int, bound: bool, settings: Settings) -> list[str]:
        # Hydra binds nothing unless asked, and fails to spawn if it is told so.
        binding = ["--bind-to", "core" if bound else "none"] if bound or self.family != "mpich" else []
        flags = {
            "volley": binding,
            "openmpi": ["--oversubscribe", *binding],
            "mpich": ["-launcher", "fork", "-iface", "lo", *binding],
            "intel": ["-launcher", "fork", "-genv", "I_MPI_PIN", str(int(bound))],
        }[self.family]
        assignments = [f"{name}={value}" for name, value in settings.items()]
        return [str(self.launcher), *flags, "-n", str(ranks), "env", *assignments]

    def run(self, words: list[str], ranks: int, bound: bool, settings: Settings, limit: float) -> tuple[int, str]:
        """Runs a compiled program with its arguments. Returns its status, 124 if time ran out, and what it printed."""
        launch = ["timeout", "-k", "2", str(limit), *self.command(ranks, bound, settings)]
        command = [*launch, str(self.program(words[0])), *words[1:]]
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            job = subprocess.run(
                command, env=self.environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False
            )
            log.seek(0)
            printed = log.read()
        if job.returncode and self == VOLLEY:
            print(printed[-2000:], file=sys.stderr)
        return job.returncode, printed

    def label(self, settings: Settings) -> str:
        """Its name, and the first of the settings."""
        return " ".join([self.name, *(f"{name}={value}" for name, value in settings.items())][:2])


VOLLEY = Library("volley", "volley", BUILD / "bin/mpicc", BUILD / "bin/mpiexec")


def peers() -> Iterator[Library]:
    """Those in $PEERS, where scripts/install-peers puts them, and Debian's of any family that is not there."""
    folder = Path(os.environ.get("PEERS") or Path(tempfile.gettempdir()) / "peers")
    trusted = "PEERS" in os.environ or (folder.exists() and folder.stat().st_uid == os.getuid())
    missing = {"mpich", "openmpi"}
    for launcher in sorted(folder.glob("*/bin/mpiexec")) if trusted else []:
        tools = launcher.parent
        family = "openmpi" if (tools / "ompi_info").exists() else "intel" if (tools / "impi_info").exists() else "mpich"
        missing.discard(family)
        yield Library(tools.parent.name, family, tools / "mpicc", launcher)
    for family in sorted(missing):
        compiler, debian = shutil.which(f"mpicc.{family}"), shutil.which(f"mpiexec.{family}")
        if compiler and debian:
            yield Library(family, family, Path(compiler), Path(debian))


def compiled(program: str, names: list[str] | None) -> list[Library]:
    """Compiles a program. Returns Volley, then the peers for which that worked: those named, or else all."""
    VOLLEY.compile(program)
    libraries = [VOLLEY]
    for peer in peers():
        with suppress(subprocess.CalledProcessError):  # The compiler has said why.
            if names is None or peer.name in names:
                peer.compile(program)
                libraries.append(peer)
    return libraries
