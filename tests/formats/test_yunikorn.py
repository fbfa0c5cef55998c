import textwrap

import pytest

QUEUES = """\
partitions:
  - name: default
    nodesortpolicy: {type: binpacking}
    placementrules:
      - name: User
        create: yes
        parent: {name: fixed, value: Users}
        filter: {type: Deny, groups: ["^guest"]}
    limits:
      - {limit: everyone, users: [sue, "*"], maxapplications: 9}
    queues:
      - name: Prod
        submitacl: "sue,bob ops"
        adminacl: " admins"
        maxapplications: 010
        resources:
          guaranteed: {vcore: 500m, memory: 1 Ki}
          max: {vcore: 4, gpu: 0}
        limits:
          - {groups: [ops], maxresources: {vcore: 2}}
      - name: users
        parent: true
        submitacl: "*"
        resources: {max: {vcore: 0}}
        childtemplate: {maxapplications: 2, resources: {guaranteed: {vcore: 1}}}
  - name: gpu
    queues: [{name: root}]
"""


def partition(queues="{name: a}", more=""):
    return f"partitions: [{{queues: [{queues}], {more}}}]"


def limited(limits, queue="", below=""):
    return partition(f"{{name: a, limits: [{limits}], queues: [{{name: b, limits: [{below}], {queue}}}], {queue}}}")


def ruled(rule):
    return partition("{name: leaf}, {name: p, queues: [{name: c}]}", f"placementrules: [{rule}]")


def test_each_partition_is_one_batch_for_its_own_pool(read):
    first, second = read(QUEUES)
    assert first["events"] == [
        {"type": "pool.set", "nodes": True},
        {"type": "cohort.set", "name": "root", "submit_acl": {}},
        {"type": "limits.set", "cohort": "root", "limits": [{"users": ["sue", "*"], "max_workloads": 9}]},
        {
            "type": "cluster_queue.set",
            "name": "root.prod",
            "cohort": "root",
            "guaranteed": {"cpu": "500m", "memory": 1024},
            "max": {"cpu": 4, "gpu": 0},
            "max_workloads": 10,
            "submit_acl": {"users": ["sue", "bob"], "groups": ["ops"]},
            "admin_acl": {"groups": ["admins"]},
            "preemption": {"reclaim": "Any"},
        },
        {
            "type": "limits.set",
            "cluster_queue": "root.prod",
            "limits": [{"groups": ["ops"], "max_resources": {"cpu": 2}}],
        },
        {
            "type": "cohort.set",
            "name": "root.users",
            "parent": "root",
            "submit_acl": {"users": ["*"]},
            "child_template": {"guaranteed": {"cpu": 1}, "max_workloads": 2, "preemption": {"reclaim": "Any"}},
        },
        {"type": "limits.set", "cohort": "root.users", "limits": []},
        {
            "type": "placement.set",
            "rules": [
                {
                    "name": "user",
                    "create": True,
                    "parent": {"name": "fixed", "value": "users"},
                    "filter": {"type": "deny", "groups": ["^guest"]},
                }
            ],
        },
    ]
    assert second["pool"] == "gpu"
    assert second["events"][0] == {"type": "pool.set", "nodes": True, "node_order": "spread"}
    assert second["events"][-1] == {"type": "placement.set", "rules": [{"name": "provided"}]}
    assert read.warnings == []


def test_the_pool_option_takes_the_place_of_the_default_partition(read):
    assert [batch["pool"] for batch in read(QUEUES, pool="prod")] == ["prod", "gpu"]
    assert "given twice" in read.fault(QUEUES, pool="gpu")


def test_a_config_map_gives_the_same_and_its_errors_count_the_lines_of_the_whole_file(read):
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: configs}\ndata:\n  log.level: INFO\n  queues.yaml: |\n"
    config_map = head + textwrap.indent(QUEUES, "    ")
    assert read(QUEUES) == read(config_map)
    assert ["data.log.level: no counterpart" in warning for warning in read.warnings] == [True]
    message = read.fault(config_map.replace("gpu: 0", "gpu: 0.5"))
    assert message.startswith(
        'in.yaml, line 24: partition default, queue root.prod: resources.max.gpu: "0.5" is no quantity'
    )


def test_settings_that_the_file_cannot_express_are_kept(read):
    _, batch = read(
        "{type: pool.set, eviction_grace_s: 5, node_order: spread}\n---\n"
        + partition(more="nodesortpolicy: {type: binpacking}")
    )
    assert batch["events"][0] == {"type": "pool.set", "nodes": True, "eviction_grace_s": 5}


@pytest.mark.parametrize(
    ("of_partition", "of_parent", "of_leaf", "reclaiming", "warnings"),
    [
        ("", "", "", ["root.p", "root.p.a", "root.b"], 0),
        ("preemption: {enabled: false}", "", "", [], 0),
        ("", "", "preemption.policy: fence", ["root.p", "root.b"], 0),
        ("", "preemption.policy: fence", "", ["root.p", "root.p.a", "root.b"], 0),
        ("", "", "preemption.policy: Disabled", [], 1),
    ],
)
def test_guaranteed_queues_reclaim_unless_work_is_shielded(
    read, of_partition, of_parent, of_leaf, reclaiming, warnings
):
    promise = "resources: {guaranteed: {vcore: 1}}"
    parent = f"{{name: p, {promise}, properties: {{{of_parent}}}, queues: [{{name: a, properties: {{{of_leaf}}}}}]}}"
    (batch,) = read(partition(f"{parent}, {{name: b, {promise}}}, {{name: c}}", of_partition))
    assert [
        event["name"] for event in batch["events"] if "preemption" in event.get("child_template", event)
    ] == reclaiming
    assert len(read.warnings) == warnings


def test_each_setting_without_a_counterpart_is_named_in_a_warning(read):
    properties = "{application.sort.policy: fair, application.sort.priority: enabled, priority.offset: 5, x: y}"
    settings = "preemption: {quotapreemptionenabled: true}, usergroupresolver: {type: ldap}, "
    settings += "nodesortpolicy: {resourceweights: {vcore: 1.5}}"
    read(partition(f"{{name: a, properties: {properties}, submitacl: 'sue,9lives'}}", settings))
    assert sorted(warning.split(": ")[2] for warning in read.warnings) == [
        "nodesortpolicy.resourceweights",
        "preemption.quotapreemptionenabled",
        "properties.application.sort.policy",
        "properties.priority.offset",
        "properties.x",
        "submitacl",
        "usergroupresolver.type",
    ]


def amounts(key, cpu):
    return f"resources: {{{key}: {{vcore: {cpu}}}}}"


TWO_PROMISED = (
    f"queues: [{{name: m, queues: [{{name: b, {amounts('guaranteed', 2)}}}]}}, {{name: c, {amounts('guaranteed', 2)}}}]"
)
SUE = "{users: [sue], maxapplications: 2}"
FAULTS = {
    "partitions: [{name: a, queues: []}, {name: A, queues: []}]": 'partition "a" is given twice',
    "partitions: [{name: a}]": "partition a: queues: missing",
    partition("{name: a, maxApplications: 1}"): 'maxApplications: no such field; did you mean "maxapplications"?',
    partition("{name: a}, {name: A}"): 'queue root: queues: the queue "a" is given twice',
    partition("{name: a.b}"): "is no queue name",
    partition("{name: Root}"): "no capitals",
    partition(f"{{name: root, {amounts('max', 1)}}}"): "queue root: resources",
    partition("{name: a, resources: {max: {memory: 5m}}}"): "is no quantity",
    partition("{name: a, resources: {max: {memory: 5K}}}"): "is no quantity",
    partition("{name: a, resources: {max: {vcore: 10P}}}"): "64 bits",
    partition("{name: a, resources: {max: {vcore: 1, cpu: 1}}}"): "keep vcore",
    partition(
        "{name: a, resources: {max: {vcore: 1}, guaranteed: {vcore: 2}}}"
    ): '"vcore" is 2, above the 1 of its max',
    partition(
        f"{{name: a, {amounts('max', 1)}, queues: [{{name: b, queues: [{{name: c, {amounts('max', 2)}}}]}}]}}"
    ): "root.a.b.c: resources.max",
    partition(f"{{name: a, {amounts('guaranteed', 3)}, {TWO_PROMISED}}}"): "is 4, above the 3 that it is guaranteed",
    partition(f"{{name: a, {amounts('max', 3)}, {TWO_PROMISED}}}"): "is 4, above the 3 of the max of root.a",
    partition("{name: a, maxapplications: 2, queues: [{name: b}]}"): "root.a.b: maxapplications: root.a allows 2",
    partition("{name: a, submitacl: 'a b c'}"): "more than one space",
    partition(more="nodesortpolicy: {type: Fair}"): "nodesortpolicy.type",
    partition(more="nodesortpolicy: {resourceweights: {vcore: -1}}"): "negative",
    partition(
        f"{{name: root, limits: [{SUE}]}}", f"limits: [{SUE.replace('2', '3')}]"
    ): "differ from the limits of root",
    limited("{maxapplications: 1}"): "names nobody",
    limited("{users: [sue]}"): "caps nothing",
    limited("{users: [sue], maxresources: {vcore: 0}}"): "every amount is zero",
    limited(SUE, "maxapplications: 1"): "above the queue's own 1",
    limited("{users: [sue], maxresources: {vcore: 2}}", amounts("max", 1)): "the queue's own max",
    limited("{groups: [a@b], maxapplications: 1}"): "is no name",
    limited(f"{SUE}, {SUE}"): "has a limit on this queue already",
    limited("{users: ['*', sue], maxapplications: 1}"): 'follows "*"',
    limited("{groups: ['*'], maxapplications: 1}"): "needs a limit for a named group",
    limited(SUE, below=SUE.replace("2", "3")): '"sue" may run 2 in root.a',
    limited(SUE, below="{users: [sue], maxresources: {vcore: 1}}"): '"sue" may run 2 in root.a',
    limited(
        "{users: ['*'], maxresources: {vcore: 1}}", below="{users: [sue], maxresources: {vcore: 2}}"
    ): '"sue" may have in root.a',
    ruled("{name: magic}"): "placementrules[0].name",
    ruled("{name: tag}"): "placementrules[0].value: missing",
    ruled("{name: user, filter: {type: maybe}}"): "filter.type",
    ruled("{name: user, filter: {users: ['a(']}}"): "no regular expression",
    ruled("{name: user, filter: {users: ['a b']}}"): "neither a name nor",
    ruled("{name: fixed, value: root.leaf, parent: {name: user}}"): "a whole path already",
    ruled("{name: fixed, value: gone}"): "root.gone does not exist",
    ruled("{name: user, parent: {name: fixed, value: gone, create: true}}"): "root.gone does not exist",
    ruled("{name: fixed, value: root.leaf.x, create: true}"): "below root.leaf, which is a leaf",
    ruled("{name: user, create: true, parent: {name: fixed, value: leaf}}"): "below root.leaf, which is a leaf",
    ruled("{name: fixed, value: p}"): "is a parent",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=list(FAULTS.values()))
def test_a_file_that_yunikorn_refuses_is_refused_with_its_cause(read, text, message):
    assert message in read.fault(text)


@pytest.mark.parametrize(
    "text",
    [
        ruled("{name: fixed, value: C, parent: {name: fixed, value: p}}"),
        ruled("{name: user, parent: {name: fixed, value: root}}"),
        ruled("{name: fixed, value: rooted, create: true, parent: {name: user}}"),
        limited(SUE + ", {users: ['*'], maxapplications: 1}", below=SUE),
        partition(f"{{name: a, resources: {{guaranteed: {{memory: 1}}}}, {TWO_PROMISED}}}"),
    ],
)
def test_a_file_at_the_edge_of_the_rules_is_read(read, text):
    assert [batch["type"] for batch in read(text)] == ["batch"]
