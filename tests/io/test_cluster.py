"""Joining a cluster, with JAX's coordinator, the launchers and name resolution all mocked."""

import os
import socket
from types import SimpleNamespace

import jax
import psutil
import pytest

from holderjax.io import cluster

SLURM = {"SLURM_STEP_NODELIST": "n[0-3]", "SLURM_NTASKS": "7", "SLURM_PROCID": "3"}
OPEN_MPI = {"OMPI_COMM_WORLD_SIZE": "7", "OMPI_COMM_WORLD_RANK": "3", "OMPI_VERSION": "5.0.3"}
FOUR_GPUS = {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}


@pytest.fixture
def join(monkeypatch):
    """Gives what JAX would be told."""
    told = {}

    def initialize(address, processes, process, **named):
        told.update(named, address=address, processes=processes, process=process)

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    for name in list(os.environ):
        if name.startswith(("SLURM_", "OMPI_")) or name.endswith("_VISIBLE_DEVICES"):
            monkeypatch.delenv(name)
    return lambda *given: cluster.join(*given) or told


def slurm(tasks, host, place):
    own = {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_NODEID": host, "SLURM_LOCALID": place}
    return SLURM | own


def open_mpi(size, place):
    return OPEN_MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": size, "OMPI_COMM_WORLD_LOCAL_RANK": place}


@pytest.mark.parametrize(
    ("environment", "gpus"),
    [
        (slurm("1(x7)", 3, 0) | FOUR_GPUS, None),
        (slurm("2(x3),1", 3, 0) | FOUR_GPUS, None),
        (slurm("2(x3),1", 1, 1) | FOUR_GPUS, [1, 3]),
        (slurm("7", 0, 3) | {"CUDA_VISIBLE_DEVICES": "3"}, [0]),
        (slurm("2(x3),1", 1, 1) | FOUR_GPUS | {"SLURM_GPUS_PER_TASK": 4}, None),
        (open_mpi(1, 0), None),
        (open_mpi(4, 3), [3]),
        (slurm("1", 0, 0) | {"SLURM_PROCID": 0} | open_mpi(2, 0) | FOUR_GPUS, [0, 2]),
    ],
)
def test_a_launcher_gives_the_rank_and_every_gpu_is_used(join, monkeypatch, environment, gpus):
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    told = join("127.0.0.1:7777", None, None)
    assert (told["processes"], told["process"], told["local_device_ids"]) == (7, 3, gpus)
    assert told["cluster_detection_method"] == "deactivate"


@pytest.fixture
def network(monkeypatch):
    """What node0 resolves to, and this host's addresses besides loopback and an idle bridge."""

    def arrange(resolved, *own):
        entries = [(socket.AF_INET, 0, 0, "", (resolved, 0))]
        addresses = {"lo": "127.0.0.1", "idle": "172.17.0.1", **{one: one for one in own}}
        found = {
            k: [SimpleNamespace(family=socket.AF_INET, address=a)] for k, a in addresses.items()
        }
        states = {k: SimpleNamespace(isup=k != "idle") for k in addresses}
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: entries)
        monkeypatch.setattr(psutil, "net_if_addrs", lambda: found)
        monkeypatch.setattr(psutil, "net_if_stats", lambda: states)

    return arrange


@pytest.mark.parametrize(
    ("host", "resolved", "own", "want"),
    [
        ("node0", "127.0.1.1", ["192.0.2.5"], "192.0.2.5"),
        ("node0", "127.0.1.1", [], "node0"),
        ("node0", "192.0.2.5", ["192.0.2.5", "198.51.100.5"], "node0"),
        ("localhost", "127.0.0.1", ["192.0.2.5"], "localhost"),
        ("127.0.0.1", "127.0.0.1", ["192.0.2.5"], "127.0.0.1"),
        ("[::1]", "::1", ["192.0.2.5"], "[::1]"),
    ],
)
def test_the_coordinator_listens_on_one_address_that_others_reach(
    join, network, host, resolved, own, want
):
    network(resolved, *own)
    told = join(f"{host}:7777", 2, 0)
    assert told["address"] == told["coordinator_bind_address"] == f"{want}:7777"


def test_a_coordinator_on_several_networks_asks_which(join, network):
    network("127.0.1.1", "192.0.2.5", "198.51.100.5")
    with pytest.raises(ValueError, match=r"192\.0\.2\.5 or 198\.51\.100\.5"):
        join("node0:7777", 2, 0)
