"""A real Slurm of one node, on loopback."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
"""
# Slurm listens on the address of the host's name, so the daemons get a name of their own.
AS_LOCALHOST = ("unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-")


def wait_until(condition, explain, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


@contextlib.contextmanager
def running_slurm(environment):
    """Yields the environment in which Slurm's commands reach the cluster."""
    with contextlib.ExitStack() as stack:
        # Not pytest's folder: MUNGE wants a short path that everyone can enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        (folder / "spool").mkdir()
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=free_ports()))
        environment = environment | {"SLURM_CONF": str(folder / "slurm.conf")}
        options = {"env": os.environ | environment, "cwd": folder, "stderr": subprocess.STDOUT}
        log = stack.enter_context((folder / "log").open("a"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, **options))
            stack.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, stdout=subprocess.PIPE, text=True, **options).stdout

        ask("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, (folder / "log").read_text, 60)
        start(*AS_LOCALHOST, "slurmctld", "-D")
        start(*AS_LOCALHOST, "slurmd", "-D")
        wait_until(lambda: ask("sinfo", "-ho", "%t") == "idle\n", (folder / "log").read_text, 60)
        stack.callback(ask, "scancel", "--partition=main")
        yield environment
