"""Random harm. Each victim recovers in its own time, so faults overlap, but two of the brokers are always left."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.chaos.system import SESSION_TIMEOUT_S
from tests.simulation.promises import require

# Drawn without putting back, so that even a short run hits every kind of process.
_DECK = [
    *[("scheduler", "SIGKILL"), ("scheduler", "SIGSTOP")] * 2,
    *[(role, signal) for role in ("projector", "broker", "Redis") for signal in ("SIGKILL", "SIGSTOP")],
    ("Redis", "flush"),
]
DECK_SIZE = len(_DECK)


class Faults:
    def __init__(self, system, chance, threads):
        self.tally = Counter()
        self._system = system
        self._chance = chance
        self._threads = threads
        self._deck = []
        self._recoveries = {}
        self._victims = {
            "scheduler": system.schedulers,
            "projector": system.projectors,
            "broker": system.cluster.brokers,
            "Redis": [system.redis_server],
        }

    def strike(self):
        self._deck = self._deck or self._chance.sample(_DECK, DECK_SIZE)
        role, fault = self._deck.pop()
        victim = self._chance.choice(self._victims[role])
        self.await_recovery(self._victims[role] if role == "broker" else [victim])
        if fault == "SIGKILL":
            victim.kill()
            self._later(victim, self._chance.uniform(0, 2), victim.start)
        elif fault == "SIGSTOP":
            victim.pause()
            self._later(victim, self._chance.choice([1, SESSION_TIMEOUT_S + 3, SESSION_TIMEOUT_S + 6]), victim.resume)
        else:
            self._system.redis.flushall()
        if role == "Redis" and fault == "flush":
            self._later(victim, 3, self._system.redis.save)  # so that the next SIGKILL brings back an old copy
        self.tally[f"{fault} of a {role}"] += 1

    def await_recovery(self, victims=None):
        for victim in victims or [victim for some in self._victims.values() for victim in some]:
            if recovery := self._recoveries.pop(victim, None):
                recovery.result()
            require(victim.running, victim.running or victim.describe_exit())

    def _later(self, victim, delay_s, recover):
        def wait_and_recover():
            time.sleep(delay_s)
            recover()

        self._recoveries[victim] = self._threads.submit(wait_and_recover)


@contextmanager
def faults_in(system, chance):
    """Leaving it waits for the recoveries, so that none starts a process after the rest are killed."""
    with ThreadPoolExecutor(max_workers=16) as threads:
        yield Faults(system, chance, threads)
