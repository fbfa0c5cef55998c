"""Events that keep a small pool contended: preemptions, time limits, lost attempts and nodes that come and go."""

_MOST_LIVE = 12


def pool_events(pool, chance):
    """Without end. Each has an id of its own."""
    for number, event in enumerate(_events(chance)):
        yield {**event, "pool": pool, "id": f"{pool}/{number}"}


def _events(chance):
    yield {"type": "batch", "events": list(_setup())}
    live, submissions = [], 0
    while True:
        roll = chance.random()
        if not live or (roll < 0.45 and len(live) < _MOST_LIVE):
            live.append(f"w{(submissions := submissions + 1)}")
            yield _submission(live[-1], chance)
        elif roll < 0.8:
            yield {"type": "workload.finished", "name": live.pop(chance.randrange(min(len(live), 4)))}
        elif roll < 0.96:
            kind = chance.choice(["started", "started", "released", "lost", "cancelled"])
            yield {"type": f"workload.{kind}", "name": chance.choice(live)}
        else:
            yield chance.choice([{"type": "node.deleted", "name": "n2"}, _node("n2"), _node("n2")])


def _setup():
    yield {"type": "pool.set", "nodes": True, "eviction_grace_s": 1}
    yield {"type": "flavor.set", "name": "f"}
    yield from (_node("n1"), _node("n2"))
    for name in ("a", "b"):
        yield {
            "type": "cluster_queue.set",
            "name": name,
            "cohort": "all",
            "quotas": [{"flavor": "f", "resources": {"cpu": {"nominal": 4}}}],
            "preemption": {"within_queue": "LowerPriority", "reclaim": "Any"},
        }
        yield {"type": "local_queue.set", "name": name, "cluster_queue": name}


def _node(name):
    return {"type": "node.set", "name": name, "capacity": {"cpu": 4}}


def _submission(name, chance):
    return {
        "type": "workload.submitted",
        "name": name,
        "queue": chance.choice("ab"),
        "user": chance.choice(["u1", "u2"]),
        "priority": chance.choice([0, 0, 1]),
        "max_runtime_s": chance.choice([None, None, 2]),
        "pod_sets": [{"count": chance.choice([1, 1, 2]), "requests": {"cpu": chance.choice([1, 2])}}],
    }
