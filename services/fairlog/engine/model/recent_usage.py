"""What each queue, and each user, account and LocalQueue in it, has held, halved for each half-life since.

Nothing is ever halved. Instead what is held counts double for each half-life that has passed, which comes to the same
ratios. So the sums of those who run nothing stand still, and so does their order. Every few half-lives all sums are
scaled down together, and those that have come to nothing are forgotten.
"""

from fractions import Fraction
from math import isqrt
from typing import Final

from fairlog.engine.model.shapes import Amounts

UsageKey = tuple[str, ...]  # a queue's kind and name; or user, account or local_queue, a ClusterQueue and a name
_BITS: Final = 30
_STEPS: Final = 256  # to a half-life; 2^x is taken as straight within each, which errs by under 0.3%
_HALF_LIVES_A_SCALE: Final = 16
_LN_2: Final = Fraction(693_147, 1_000_000)


def _power(step: int) -> int:
    """2^(step / _STEPS), times 2^_BITS."""
    power = 1 << step << _BITS * _STEPS
    for _ in range(_STEPS.bit_length() - 1):
        power = isqrt(power)
    return power


def _powers() -> list[int]:
    ratio, powers = _power(1), [1 << _BITS]
    for _ in range(_STEPS - 1):
        powers.append(powers[-1] * ratio >> _BITS)
    return [*powers, 2 << _BITS]


_POWERS: Final = _powers()


class RecentUsage:
    def __init__(self, half_life_ms: int, now_ms: int) -> None:
        self.half_life_ms = half_life_ms
        self.as_of_ms = now_ms  # running attempts are counted up to here
        self.scale = now_ms // half_life_ms  # the half-life at whose start the weight is 1
        self.sums: dict[UsageKey, Amounts] = {}

    def weight(self, time_ms: int) -> int:
        """It doubles in each half-life, so its rise between two times is how much that stretch counts."""
        half_lives, rest_ms = divmod(time_ms, self.half_life_ms)
        step, rest = divmod(rest_ms * _STEPS, self.half_life_ms)
        weight = _POWERS[step] * self.half_life_ms + (_POWERS[step + 1] - _POWERS[step]) * rest
        return weight << half_lives - self.scale if half_lives >= self.scale else weight >> self.scale - half_lives

    def add(self, key: UsageKey, requests: Amounts, weight: int) -> None:
        sums = self.sums.get(key)
        if sums is None:
            sums = self.sums[key] = {}
        for resource, amount in requests.items():
            sums[resource] = sums.get(resource, 0) + amount * weight

    def rescale(self, now_ms: int) -> bool:
        """Call it before `weight` is asked of a new time. Return whether the sums have changed."""
        shift = now_ms // self.half_life_ms - self.scale
        if shift < _HALF_LIVES_A_SCALE:
            return False
        self.scale += shift
        before, self.sums = self.sums, {}
        for key, sums in before.items():
            if kept := {resource: amount >> shift for resource, amount in sums.items() if amount >> shift + _BITS}:
                self.sums[key] = kept
        return True

    def held(self, key: UsageKey, time_ms: int) -> Amounts:
        """In thousandths times milliseconds, as they count at that time."""
        factor = self.half_life_ms / (_LN_2 * self.weight(time_ms))
        return {resource: round(amount * factor) for resource, amount in sorted(self.sums.get(key, {}).items())}

    def with_half_life(self, half_life_ms: int) -> "RecentUsage":
        other = RecentUsage(half_life_ms, self.as_of_ms)
        above, below = other.weight(self.as_of_ms) * self.half_life_ms, self.weight(self.as_of_ms) * half_life_ms
        for key, sums in self.sums.items():
            other.sums[key] = {resource: amount * above // below for resource, amount in sums.items()}
        return other
