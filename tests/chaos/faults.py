"""Random harm. Each victim recovers in its own time, so faults overlap, but two of the brokers are always left."""

import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from subprocess import TimeoutExpired

from fairlog.log.names import Names
from tests.chaos.system import SESSION_TIMEOUT_S, patiently
from tests.log.administration import move_leaders, set_quotas
from tests.simulation.promises import require

# Drawn without putting back, so that even a short run meets every fault.
_DECK = [
    *[("scheduler", "SIGKILL"), ("scheduler", "SIGSTOP"), ("scheduler", "clock skew")] * 2,
    *[(role, signal) for role in ("projector", "archiver", "broker", "Redis") for signal in ("SIGKILL", "SIGSTOP")],
    *[("projector", "clock skew"), ("broker", "network partition"), ("Redis", "flush"), ("Redis", "failover")],
    *[("quota", "throttling"), ("leader", "election")] * 2,
    *[("log", "trim"), ("log", "killed trim")],
]
DECK_SIZE, KINDS = len(_DECK), len(set(_DECK))
_YEAR_S = 365 * 24 * 3600


class Faults:
    """A fault is dealt on a thread of its own, which also sees to the recovery."""

    def __init__(self, system, chance, threads):
        self.tally = Counter()
        self._system = system
        self._chance = chance
        self._threads = threads
        self._deck = []
        self._under_way = {}  # by the service that is harmed, or else by role
        self._services = {"scheduler": system.schedulers, "projector": system.projectors, "archiver": system.archivers}

    def strike(self):
        """With the next card whose victim has recovered."""
        self._deck = self._deck or self._chance.sample(_DECK, DECK_SIZE)
        while not (playable := [(card, free) for card in self._deck if (free := self._free_victims(card[0]))]):
            wait(self._under_way.values(), return_when=FIRST_COMPLETED)
        (role, fault), free = playable[0]
        self._deck.remove((role, fault))
        victim = self._chance.choice(free)
        self._under_way[victim] = self._threads.submit(self._deal, victim, fault)
        self.tally[f"{fault} of a {role}"] += 1

    def await_recovery(self):
        wait(self._under_way.values())
        self._check_recovered()
        for child in self._system.children:
            require(child.running, child.running or child.describe_exit())

    def _check_recovered(self):
        for victim in [victim for victim, dealing in self._under_way.items() if dealing.done()]:
            self._under_way.pop(victim).result()

    def _free_victims(self, role):
        self._check_recovered()
        return [victim for victim in self._services.get(role, [role]) if victim not in self._under_way]

    def _deal(self, victim, fault):
        if victim == "quota":
            self._throttle()
        elif victim == "log":
            self._trim(is_killed=fault == "killed trim")
        elif victim == "leader":
            self._elect()
        elif victim == "Redis":
            self._harm_redis(fault)
        else:
            self._harm(self._chance.choice(self._system.cluster.brokers) if victim == "broker" else victim, fault)

    def _harm(self, child, fault):
        require(child.running, child.running or child.describe_exit())
        if fault == "SIGKILL":
            child.kill()
            time.sleep(self._chance.uniform(0, 2))
            child.start()
        elif fault == "SIGSTOP":
            child.pause()
            time.sleep(self._chance.choice([1, SESSION_TIMEOUT_S + 3, SESSION_TIMEOUT_S + 6]))
            child.resume()
        elif fault == "clock skew":
            self._system.skew(child, self._chance.choice([-1, 1]) * self._chance.choice([3, 600, _YEAR_S]))
            time.sleep(5)
            self._system.skew(child, 0)
        else:
            with self._system.cluster.cut_off(child):
                patiently(lambda: self._system.is_given_up(child))
                time.sleep(3)

    def _harm_redis(self, fault):
        group = self._system.redis_group
        if fault == "flush":
            patiently(lambda: self._system.redis().flushall())
            time.sleep(2)
            patiently(lambda: self._system.redis().save())  # so that a SIGKILL may bring back an old copy
        elif fault == "failover":
            patiently(lambda: group.fail_over() or True)
        else:
            self._harm(patiently(lambda: group.primary), fault)
        patiently(self._system.is_redis_whole)

    def _trim(self, *, is_killed):
        """Another fault may make it give up. The last trim, after all faults, must succeed."""
        trim = self._system.spawn("trim", "--keep", "1s")
        with suppress(TimeoutExpired):
            trim.process.wait(self._chance.uniform(1, 8) if is_killed else None)
        trim.kill()
        require("Traceback" not in trim.output(), trim.output())

    def _throttle(self):
        rate = self._chance.choice([20_000, 100_000])
        for bytes_per_s, rest_s in ((rate, 5), (None, 0)):
            quotas = dict.fromkeys(("consumer_byte_rate", "producer_byte_rate"), bytes_per_s)
            patiently(lambda quotas=quotas: set_quotas(self._system.settings, **quotas) or True)
            time.sleep(rest_s)

    def _elect(self):
        names = Names(self._system.settings)
        topics = [names.events, names.ledger, names.positions, "__transaction_state", "__consumer_offsets"]
        chosen = self._chance.sample(topics, 3)
        patiently(lambda: move_leaders(self._system.settings, chosen))


@contextmanager
def faults_in(system, chance):
    """Leaving it waits for the recoveries, so that none starts a process after the rest are killed."""
    with ThreadPoolExecutor(max_workers=16) as threads:
        yield Faults(system, chance, threads)
