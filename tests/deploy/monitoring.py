"""The alert rules and the dashboard, as lists of queries."""

import json
import re

import yaml

from tests.kubernetes.control_plane import CHART

ALERTS_FILE = CHART / "monitoring/alerts.yaml"
ALERTS = [rule for group in yaml.safe_load(ALERTS_FILE.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())


def queries():
    """Each query, with the labels that are read from its result."""
    for alert in ALERTS:
        yield alert["expr"], re.findall(r"\$labels\.(\w+)", " ".join(alert["annotations"].values()))
    for panel in DASHBOARD["panels"]:
        for target in panel.get("targets", []):
            yield target["expr"].replace("$__rate_interval", "1m"), re.findall(r"{{(\w+)}}", target["legendFormat"])
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield query, [label]


def unknown_names(query, read_labels, labels_by_metric):
    """The metrics and labels that it names and that do not exist."""
    bare = re.sub(r'"[^"]*"|\[\w+\]|offset \w+', "", query)
    grouping = r"\b(?:by|on) \(([^)]*)\)"
    shared = {*read_labels, *re.findall(r"\w+", " ".join(re.findall(grouping, bare)))}
    selectors = re.findall(r"\b([a-z]\w*_\w+)\b(?!\()(?:{(.*?)})?", re.sub(grouping, "", bare))
    assert selectors, query
    unknown = set()
    for metric, matchers in selectors:
        if metric in labels_by_metric:
            unknown |= {*shared, *re.findall(r"\w+", matchers)} - labels_by_metric[metric]
        else:
            unknown.add(metric)
    return unknown
