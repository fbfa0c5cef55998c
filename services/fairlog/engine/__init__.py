"""One pure state machine per pool: no I/O, clock, randomness or floats. `pool.Pool` is the way in."""
