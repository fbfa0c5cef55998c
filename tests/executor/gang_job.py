"""A distributed job: its pods meet at rank 0 and add up their ranks, and then go on until they are told to finish.

Each pod locks a file for its rank and for each of its GPUs. The system frees a lock only when its process is gone, so
one that is taken shows that a workload runs twice or that a GPU is shared. It ignores SIGTERM, as the worst job does.
"""

import fcntl
import os
import signal
import socket
import sys
import time
from pathlib import Path

signal.signal(signal.SIGTERM, signal.SIG_IGN)
folder, env = Path(sys.argv[1]), os.environ
name, attempt = env["FAIRLOG_WORKLOAD"].removeprefix("default/"), env["FAIRLOG_ATTEMPT"]
rank, size = int(env["PET_NODE_RANK"]), int(env["PET_NNODES"])
gpus = [f"{env['FAIRLOG_NODE']}.gpu{each}" for each in env["CUDA_VISIBLE_DEVICES"].split(",") if each]


def lock(path, how=fcntl.LOCK_EX):
    file = os.open(path, os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(file, how | fcntl.LOCK_NB)
    except BlockingIOError:
        (folder / f"clash-{name}-{attempt}-{path.name}").touch()
    return file


for each in (*gpus, f"{name}.{attempt}.{rank}"):
    lock(folder / f"{each}.lock")
for other in folder.glob(f"{name}.*.lock"):
    if other.name.split(".")[1] != attempt:
        os.close(lock(other, fcntl.LOCK_SH))

total, meeting = rank, (env["PET_MASTER_ADDR"], int(env["PET_MASTER_PORT"]))
if rank == 0:
    server = socket.create_server(meeting)
    others = [server.accept()[0] for _ in range(size - 1)]
    total += sum(other.recv(1)[0] for other in others)
    for other in others:
        other.send(bytes([total]))
else:
    while (link := socket.socket()).connect_ex(meeting):
        time.sleep(0.1)
    link.send(bytes([rank]))
    total = link.recv(1)[0]
print(f"rank {rank} of {size} has {len(gpus)} GPUs, and the ranks add up to {total}", flush=True)
with (folder / "started").open("a") as started:
    started.write(f"{name} {attempt} {rank} {env['FAIRLOG_NODE']} {os.getpid()}\n")
while not (folder / f"finish-{name}").exists():
    (folder / f"alive-{os.getpid()}").touch()
    time.sleep(0.2)
