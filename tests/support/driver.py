"""Starts lode as a user would, on one rank or several."""

import json
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LODE = os.environ.get("LODE", str(ROOT / "build" / "lode"))

# Many ranks on one small machine, talking over shared memory and loopback alone.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Open MPI's own leaks would drown ours; the runs on one rank look for those.
    "ASAN_OPTIONS": "detect_leaks=0",
}

IS_SANITIZED = Path(LODE).exists() and b"__asan_init" in Path(LODE).read_bytes()


def capped(megabytes):
    """Options for Driver.attempt that cap the address space, unless the sanitizers need terabytes of it."""
    cap = (megabytes << 20,) * 2
    return {} if IS_SANITIZED else {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, cap)}


# NCCL accepts ranks on one GPU if it takes them for separate hosts.
AS_SEPARATE_HOSTS = 'NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"'


def ranks_of(launcher):
    """The process numbers of a running mpirun's ranks, in order."""
    children = (
        int(word) for path in Path(f"/proc/{launcher.pid}/task").glob("*/children") for word in path.read_text().split()
    )
    return sorted(
        children, key=lambda child: Path(f"/proc/{child}/environ").read_text().split("OMPI_COMM_WORLD_RANK=")[1]
    )


@dataclass
class Run:
    code: int
    out: str
    err: str
    report: dict

    @property
    def result(self):
        return self.report["result"]

    @property
    def rows(self):
        """The table on standard output, without its header."""
        return [line.split("\t") for line in self.out.splitlines()[1:]]

    @property
    def complaints(self):
        return [line for line in self.err.splitlines() if line.startswith("lode: ")]


class Driver:
    def __init__(self, *options):
        self.options = options

    def launch(self, arguments, ranks=0, nccl=False, env=None):
        """The command and its environment. Without `ranks` there is no launcher."""
        command = [LODE, *map(str, arguments), *self.options]
        if nccl:
            command = ["sh", "-c", AS_SEPARATE_HOSTS, "sh", *command, "--collectives", "nccl"]
        if ranks:
            command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *command]
        return command, {**os.environ, **(LOCAL_MPI if ranks else {}), **(env or {})}

    def start(self, *arguments, **how):
        """Leaves the run going, in a session of its own."""
        command, environment = self.launch(arguments, **how)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **streams)

    def attempt(self, *arguments, ranks=0, nccl=False, stdin=b"", env=None, **popen):
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.json"
            reporting = [] if "--report" in map(str, arguments) else ["--report", report]
            command, environment = self.launch([*arguments, *reporting], ranks, nccl, env)
            done = subprocess.run(
                command, input=stdin, capture_output=True, env=environment, timeout=300, check=False, **popen
            )
            return Run(
                done.returncode,
                done.stdout.decode(),
                done.stderr.decode(errors="replace"),
                json.loads(report.read_text()) if report.exists() else {},
            )

    def __call__(self, *arguments, **how):
        run = self.attempt(*arguments, **how)
        assert run.code == 0, run.err
        return run

    def train(self, *arguments, **how):
        return self("factor", "train", *arguments, **how).result

    def refuses(self, arguments, *phrases, code=2, **how):
        """Expects one line of complaint with all the phrases in it."""
        run = self.attempt(*arguments, **how)
        assert run.code == code, run.err
        assert len(run.complaints) == 1, run.err
        for phrase in phrases:
            assert phrase in run.complaints[0]
        return run
