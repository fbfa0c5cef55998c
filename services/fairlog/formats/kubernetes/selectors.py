"""Label selectors, node affinity, taints and tolerations."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import labels_in
from fairlog_schemas.parts import AffinityTerm, LabelSelector, Requirement, Taint, Toleration

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def label_selector(selector: Fields) -> LabelSelector:
    selector.only("matchLabels", "matchExpressions")
    return LabelSelector(
        match_labels=labels_in(selector, "matchLabels"), match_expressions=_requirements(selector, *_LABEL_OPERATORS)
    )


def node_affinity(affinity: Fields) -> tuple[AffinityTerm, ...]:
    if REQUIRED not in affinity:
        return ()
    required = affinity.child(REQUIRED).only("nodeSelectorTerms")
    if not (terms := required.children("nodeSelectorTerms")):
        raise required.error("nodeSelectorTerms", "missing; add at least one term")
    for term in terms:
        term.only("matchExpressions", "matchFields")
        term.refuse("matchFields", "matching a node's fields", "match the label kubernetes.io/hostname")
    return tuple(AffinityTerm(match_expressions=_requirements(term, *_LABEL_OPERATORS, "Gt", "Lt")) for term in terms)


def taints(fields: Fields, key: str) -> tuple[Taint, ...]:
    return tuple(_taint(taint.only("key", "value", "effect", "timeAdded")) for taint in fields.children(key))


def tolerations(fields: Fields) -> tuple[Toleration, ...]:
    """`tolerationSeconds` says when Kubernetes evicts a running pod, which is no matter of admission."""
    return tuple(
        Toleration(
            key=each.only("key", "operator", "value", "effect", "tolerationSeconds").text("key"),
            operator=each.choice("operator", "Equal", "Exists"),
            value=each.text("value"),
            effect=each.choice("effect", "", *_EFFECTS),
        )
        for each in fields.children("tolerations")
    )


def _taint(taint: Fields) -> Taint:
    taint.required("effect")
    return Taint(key=taint.required("key"), value=taint.text("value"), effect=taint.choice("effect", *_EFFECTS))


def _requirements(fields: Fields, *operators: str) -> tuple[Requirement, ...]:
    requirements = []
    for each in fields.children("matchExpressions"):
        each.only("key", "operator", "values").required("operator")
        operator = each.choice("operator", *operators)
        requirements.append(Requirement(key=each.required("key"), operator=operator, values=each.texts("values")))
    return tuple(requirements)
