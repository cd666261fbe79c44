"""A real one-node SLURM on loopback, with all its files in a private folder."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import psutil

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
JobCompType=jobcomp/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge={remembers_seconds}
EnforcePartLimits=ALL
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _wait_until(condition, folder):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, [log.read_text() for log in folder.glob("*.log")]
        time.sleep(0.2)


@contextmanager
def _daemon(folder, environment, name, *arguments):
    with open(folder / f"{name}.log", "w") as log:
        process = subprocess.Popen([name, *arguments], env=environment, stdout=log, stderr=log)
    try:
        yield
    finally:
        for child in psutil.Process(process.pid).children(recursive=True):
            child.terminate()
        process.terminate()
        process.wait(60)


@contextmanager
def slurm_cluster(folder, remembers_seconds=3600):
    """Gives the environment in which SLURM's commands reach this cluster."""
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    config = folder / "slurm.conf"
    config.write_text(
        CONFIG.format(
            host=socket.gethostname().split(".")[0],
            user=psutil.Process().username(),
            folder=folder,
            remembers_seconds=remembers_seconds,
            controller_port=_free_port(),
            node_port=_free_port(),
        )
    )
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    # Snakemake's plugin drops SLURM_CONF before it calls srun.
    wrapper = folder / "bin" / "srun"
    wrapper.write_text(f'#!/bin/sh\nSLURM_CONF="{config}" exec "{shutil.which("srun")}" "$@"\n')
    wrapper.chmod(0o755)
    path = os.pathsep.join([str(wrapper.parent), os.environ["PATH"], "/usr/sbin"])
    environment = os.environ | {"SLURM_CONF": str(config), "PATH": path}

    def ask(*command):
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{flag}={folder}/munge.{suffix}" for flag, suffix in files.items()]
    with ExitStack() as daemons:
        daemons.enter_context(
            _daemon(folder, environment, "munged", "--foreground", "--force", *munge)
        )
        _wait_until((folder / "munge.socket").exists, folder)
        for name in ("slurmctld", "slurmd"):
            daemons.enter_context(_daemon(folder, environment, name, "-D", "-f", str(config)))
        _wait_until(lambda: "idle" in ask("sinfo", "--noheader", "--format=%T"), folder)
        try:
            yield environment
        finally:
            ask("scancel", "--partition=test")
            _wait_until(lambda: not ask("squeue", "--noheader"), folder)
