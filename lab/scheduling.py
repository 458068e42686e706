"""Runs trials side by side, here or on a cluster, spread over the model servers."""

import tempfile
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue

from lab.attempting import Attempt, attempt
from lab.results import Results
from lab.trial_model import Loaded
from lab.trials import Trial
from providers.builtin import Builtin
from providers.choice import choose_models
from settings import Settings
from stores.home import Home

OUTAGES_TO_GIVE_UP = 2
JOBS_FOR_A_SERVER = 2

Work = Callable[[Trial, Sequence[str]], Attempt]
"""Runs and saves a trial, given the servers in the order in which to try them."""
Finished = Iterator[tuple[Trial, Attempt]]


def side_by_side(trials: Sequence[Trial], work: Work, jobs: int, servers: Sequence[str]) -> Finished:
    """Gives each trial as it ends. Once the model stays down, the rest end as errors without being tried."""
    waiting, busy = deque(trials), Counter[str]()
    ended: SimpleQueue[tuple[Trial, str, Attempt | BaseException]] = SimpleQueue()
    outages, last_outage = 0, ""

    def job(trial: Trial, order: list[str]) -> None:
        server = order[0] if order else ""
        try:
            ended.put((trial, server, work(trial, order)))
        except BaseException as error:
            ended.put((trial, server, error))

    while (waiting and outages < OUTAGES_TO_GIVE_UP) or busy.total():
        while waiting and outages < OUTAGES_TO_GIVE_UP and busy.total() < jobs:
            order = sorted(servers, key=lambda server: busy[server])
            busy[order[0] if order else ""] += 1
            # An executor would not do: after Ctrl+C it waits for the model's replies.
            threading.Thread(target=job, args=(waiting.popleft(), order), daemon=True).start()
        trial, server, outcome = ended.get()
        busy[server] -= 1
        if isinstance(outcome, BaseException):
            raise outcome
        outages, last_outage = (outages + 1, outcome.error) if outcome.outage else (0, last_outage)
        yield trial, outcome
    yield from ((trial, Attempt(error=f"Not tried. {last_outage}", outage=True)) for trial in waiting)


def by_model(trials: Sequence[Trial]) -> list[list[Trial]]:
    return [list(group) for _, group in groupby(trials, lambda trial: trial.arm.model)]


def builtin_of(trials: Sequence[Trial], log: Path, tell: Callable[[str], None]) -> Builtin | None:
    """The built-in model, not yet loaded, if that is what these trials of one model use."""
    window = max(int(trial.behaviour["context_tokens"]) for trial in trials)
    model = choose_models(Settings(**trials[0].arm.connection, context_tokens=window), log, tell)[0]
    return model if isinstance(model, Builtin) else None


@contextmanager
def scratch_home() -> Iterator[Home]:
    """Away from the person's folders, where no .env lies beside it."""
    with tempfile.TemporaryDirectory(prefix="mindloop-trial-", ignore_cleanup_errors=True) as folder:
        yield Home(Path(folder).resolve() / "home")


def run_here(
    trials: Sequence[Trial],
    results: Results,
    jobs: int | None,
    servers: Sequence[str],
    fork: Path | None,
    tell: Callable[[str], None],
) -> Finished:
    """One model after another, so that only one is in memory."""
    stop = threading.Event()

    def run_all(group: list[Trial], loaded: Loaded | None, usual_jobs: int) -> Finished:
        def work(trial: Trial, order: Sequence[str]) -> Attempt:
            with scratch_home() as home:
                outcome = attempt(trial, home, order, fork, loaded, stop)
                if not stop.is_set():
                    results.save(trial, outcome, home)
                return outcome

        try:
            yield from side_by_side(group, work, jobs or usual_jobs, servers)
        except BaseException:
            stop.set()
            raise

    for group in by_model(trials):
        if builtin := builtin_of(group, results.root / "llama-server.log", tell):
            with closing(Loaded(builtin)) as loaded:
                builtin.server()
                yield from run_all(group, loaded, 1)  # a second trial would evict the first one's prompt cache
        else:
            yield from run_all(group, None, JOBS_FOR_A_SERVER * max(1, len(servers)))
