"""What Slurm or Open MPI says about this process, read from the environment alone.

JAX's own detection gives each process one GPU, needs mpi4py under Open MPI 5, and may query a
cloud's metadata server.
"""

import os
import re
from typing import NamedTuple


class Launch(NamedTuple):
    processes: int
    process: int
    on_host: int  # how many of them run on this host
    place: int  # of this one among those

    @property
    def gpus(self) -> list[int] | None:
        """Those that this process takes, or None for all that it can see."""
        own_already = {"SLURM_GPUS_PER_TASK", "JAX_LOCAL_DEVICE_IDS"} & set(os.environ)
        if own_already or (self.on_host, self.place) == (1, 0):
            return None
        listed = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES")
        if not listed:  # JAX cannot count them before it has taken them
            return [self.place]
        count = len(listed.split(","))
        return list(range(self.place % count, count, self.on_host))


def _slurm_tasks_on_host() -> int:
    """Slurm writes two tasks on each of three hosts, and one on a fourth, as 2(x3),1."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1"))
    tasks = [int(count) for count, hosts in runs for _ in range(int(hosts or 1))]
    return tasks[int(os.environ.get("SLURM_NODEID", 0)) % len(tasks)]


def launch() -> Launch | None:
    """Open MPI comes first, since `mpirun` may be started inside a Slurm job."""
    if "OMPI_COMM_WORLD_RANK" in os.environ:
        alone = {"SIZE": 1, "RANK": 0, "LOCAL_SIZE": 1, "LOCAL_RANK": 0}
        return Launch(*(int(os.environ.get(f"OMPI_COMM_WORLD_{k}", n)) for k, n in alone.items()))
    if "SLURM_STEP_NODELIST" in os.environ:  # which `srun` sets, and a batch script lacks
        names = "NTASKS", "PROCID", "LOCALID"
        processes, process, place = (int(os.environ[f"SLURM_{name}"]) for name in names)
        return Launch(processes, process, _slurm_tasks_on_host(), place)
    return None
