"""Requests that take time, and that may be lost before or after the server has acted."""

import asyncio
from contextvars import Context

from tests.simulation.clock import CURRENT


class Network:
    def __init__(self, chance, tally, name, error):
        self.loss_rate = 0.0
        self.down_until_s = 0.0
        self.refusal = None  # what the server answers to everything
        self._chance = chance
        self._tally = tally
        self._name = name
        self._error = error

    @property
    def is_down(self):
        return asyncio.get_running_loop().time() < self.down_until_s

    def send(self, action, label="request"):
        """A future of what `action()` gives. Once it is sent, it happens whatever becomes of the sender."""
        if (sender := CURRENT.get()) and sender.is_killed:
            raise asyncio.CancelledError
        loop, chance = asyncio.get_running_loop(), self._chance
        reply = loop.create_future()
        roll = chance.random() / (4 if label == "commit" else 1)  # the loss that matters most
        is_lost, arrives = self.is_down or roll < self.loss_rate, not self.is_down and roll >= self.loss_rate / 2
        is_slow = chance.random() < 3 * self.loss_rate

        def arrive():
            try:
                outcome = self.refusal or (action() if arrives else None)
            except Exception as error:
                outcome = error
            if is_lost:
                self._tally[f"{self._name} {label}s lost {'after' if arrives else 'before'} taking effect"] += 1
                outcome = self._error("the connection was lost")
            if not reply.done():
                (reply.set_exception if isinstance(outcome, Exception) else reply.set_result)(outcome)

        loop.call_later(chance.uniform(0.001, 1.5 if is_slow else 0.02), arrive, context=Context())
        return reply
