"""Runs trials on Dask workers, which need share no disk with this machine."""

import io
import tarfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lab.attempting import Attempt, attempt
from lab.isolation import KEYS
from lab.results import Results
from lab.scheduling import Finished, builtin_of, by_model, scratch_home, side_by_side
from lab.trials import Trial
from stores.problem import Problem
from stores.words import clip

CONNECT_SECONDS = 20
WORKERLESS_SECONDS = 120
POLL_SECONDS = 5


def on_worker(trial: Trial, servers: Sequence[str], fork: bytes) -> Attempt:
    with scratch_home() as home:
        start = home.root.with_name("fork") if fork else None
        if start:
            with tarfile.open(fileobj=io.BytesIO(fork)) as archive:
                archive.extractall(start, filter="tar")
        return attempt(trial, home, servers, start)


def run_on_cluster(
    address: str, trials: Sequence[Trial], results: Results, jobs: int | None, servers: Sequence[str], fork: Path | None
) -> Finished:
    """The scheduler gives a dead worker's trial to another, where it starts again in a new home."""
    if any(builtin_of(group, results.root / "llama-server.log", print) for group in by_model(trials)):
        raise Problem("A cluster cannot use the built-in model.", "Name a server that its workers reach with --server.")
    with _connect(address) as client:
        # As a task's result it is sent once, and is made again if the worker that holds it dies.
        start = client.submit(bytes, _packed(fork)) if fork else b""

        def work(trial: Trial, order: Sequence[str]) -> Attempt:
            # Dask's connections are not encrypted by default, so a worker takes its keys from its own environment.
            keyless = {name: value for name, value in trial.arm.connection.items() if name not in KEYS}
            sent = replace(trial, arm=replace(trial.arm, connection=keyless))
            try:
                outcome = _awaited(client, client.submit(on_worker, sent, tuple(order), start, pure=False))
            except Exception as error:  # a lost scheduler, a worker without mindloop, or a trial that kills workers
                cause = clip(f"{type(error).__name__}: {error}", 300)
                return Attempt(error=f"The cluster could not run the trial: {cause}", outage=True)
            results.save(trial, outcome)
            return outcome

        for group in by_model(trials):
            yield from side_by_side(group, work, jobs or max(1, sum(client.nthreads().values())), servers)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise Problem("--cluster needs Dask.", "Install it with `pip install 'mindloop[cluster]'`.") from None
    dask: Any = distributed
    try:
        return dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        fix = "Start one with `dask scheduler`, and give its address as tcp://HOST:PORT."
        raise Problem(f"No Dask scheduler answers at {address} ({clip(str(error), 120)}).", fix) from None


def _awaited(client: Any, future: Any) -> Attempt:
    staffed = time.monotonic()
    while time.monotonic() - staffed < WORKERLESS_SECONDS:
        try:
            outcome: Attempt = future.result(POLL_SECONDS)
        except TimeoutError:
            staffed = time.monotonic() if client.nthreads() else staffed
        else:
            return outcome
    future.cancel()
    return Attempt(error="The cluster has no workers.", outage=True)


def _packed(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        archive.add(folder, ".")
    return buffer.getvalue()
