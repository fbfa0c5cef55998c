import time


def eventually(check, timeout_s=60, interval_s=0.1):
    """Call `check` until it returns something true, and return that. A failed assert in it counts as "not yet"."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            result = check()
            assert result, f"{getattr(check, '__qualname__', check)} still gave {result!r} after {timeout_s} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval_s)
