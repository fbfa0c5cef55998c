"""An event loop on virtual time, whose tasks belong to processes that can be paused and killed."""

import asyncio
import selectors
from contextvars import ContextVar, copy_context
from types import SimpleNamespace

START_S = 1_767_600_000
_CLOCK_READ_S = 0.0003  # so that work takes time, and a long stretch of it is sliced
CURRENT = ContextVar("process", default=None)


class _Skipper(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and none for a timer"
        self.now_s += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipper = _Skipper()
        super().__init__(self._skipper)

    def time(self):
        return self._skipper.now_s

    def call_soon(self, callback, *arguments, context=None):
        if process := CURRENT.get() if context is None else context.get(CURRENT):
            return super().call_soon(process.step, callback, arguments, context, context=context)
        return super().call_soon(callback, *arguments, context=context)

    def run_in_executor(self, _executor, function, *arguments):
        """Threads would run in another order each time."""
        future = self.create_future()
        try:
            self.call_later(0.002, _resolve, future, function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def as_time_module(self):
        def wall_s():
            self._skipper.now_s += _CLOCK_READ_S
            return START_S + self.time() + getattr(CURRENT.get(), "clock_error_s", 0)

        return SimpleNamespace(monotonic=self.time, time=wall_s, time_ns=lambda: int(wall_s() * 1e9))


def _resolve(future, result):
    if not future.done():
        future.set_result(result)


class Process:
    """A paused one runs nothing, though its timeouts go on. A killed one unwinds, but reaches no server any more."""

    def __init__(self, name, main, clock_error_s=0):
        self.name = name
        self.clock_error_s = clock_error_s
        self.is_paused = self.is_killed = self.is_ending = False
        self._held = []
        context = copy_context()
        context.run(CURRENT.set, self)
        self.task = asyncio.get_running_loop().create_task(main, context=context)

    def step(self, callback, arguments, context):
        if self.is_paused:
            self._held.append((callback, arguments, context or copy_context()))
        else:
            callback(*arguments)

    def resume(self):
        self.is_paused, held, self._held = False, self._held, []
        for callback, arguments, context in held:
            self.task.get_loop().call_soon(callback, *arguments, context=context)

    def terminate(self):
        self.resume()
        if not self.is_ending:
            self.is_ending = True
            self.task.cancel()

    def kill(self):
        self.is_killed = True
        self.terminate()
