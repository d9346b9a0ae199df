"""A replay to `listen` through faults. Each returns what `listen` printed."""

import random
import time

from tools.support.live import Relay, Running
from tools.support.programs import wait_until


def _listen(url, *flags):
    return Running("listen", "--broker", url, "--until-finished", *flags)


def _replay(path, url, speed, *flags):
    return Running("replay", path, "--broker", url, "--speed", speed, *flags)


def _outcome(replay, listen):
    assert replay.wait() == 0, replay.stderr
    assert listen.wait() == 0, listen.stderr
    return listen.lines, replay.stderr


def through_kills(broker, path, kills, speed, seed):
    rng = random.Random(seed)
    with _listen(broker.url) as listen, _replay(path, broker.url, speed, "--linger", 3) as replay:
        wait_until(lambda: listen.lines)
        for _ in range(kills):
            time.sleep(rng.uniform(0, 1.5))
            assert replay.process.poll() is None, "the replay is too short for so many kills"
            broker.kill()
            time.sleep(rng.uniform(0, 0.5))
            broker.start()
        return _outcome(replay, listen)


def through_dead_link(broker, path, whose, seconds, speed):
    """Without `seconds`, the link is dead until the service has noticed."""
    with Relay(broker.port) as relay:
        urls = {"service": broker.url, "subscriber": broker.url, whose: relay.url}
        with _listen(urls["subscriber"]) as listen, _replay(path, urls["service"], speed) as replay:
            wait_until(lambda: listen.lines)
            relay.passing.clear()
            time.sleep(seconds) if seconds else replay.says("Lost the broker")
            relay.passing.set()
            return _outcome(replay, listen)


def through_restarts(broker, path, restarts, speed):
    events, resume = [], ("--from-seq", 0)
    with _replay(path, broker.url, speed, "--linger", 3) as replay:
        for _ in range(restarts):
            with _listen(broker.url, *resume) as listen:
                wait_until(lambda: len(listen.lines) > 10)
                listen.process.kill()
                events += listen.lines
            resume = "--from-seq", events[-1]["seq"] + 1, "--run-id", events[-1]["run_id"]
        with _listen(broker.url, *resume) as listen:
            return events + _outcome(replay, listen)[0]
