import time


def until(what, happened):
    """Waits for something that happens in the background."""
    deadline = time.monotonic() + 45
    while not happened():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
