import random

import pytest

from fairlog.engine.model.fit_index import FitIndex
from fairlog.engine.model.vectors import pack


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_a_scan_finds_as_it_grows_and_shrinks(seed):
    chance = random.Random(seed)
    index, plain = FitIndex(2), {}
    for step in range(6000):
        key = (chance.randrange(4000),)
        if key not in plain and step < 3000:
            plain[key] = (chance.randrange(100), chance.randrange(100))
            index.add(key, pack(plain[key]), key[0])
        elif plain:
            key = key if key in plain else next(iter(plain))
            del plain[key]
            index.remove(key)
        if step % 10 == 0:
            room, after = (chance.randrange(30), chance.randrange(30)), (chance.randrange(-2000, 4000),)
            fitting = [key for key, (x, y) in plain.items() if key > after and x <= room[0] and y <= room[1]]
            assert index.first(pack(room), after) == ((min(fitting), min(fitting)[0]) if fitting else None)
    assert index.size == len(plain) == 0
