import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from fairlog.stack import programs
from tests.deploy.monitoring import ALERTS, ALERTS_FILE, DASHBOARD, queries, unknown_names
from tests.support.commands import ROOT
from tests.support.servers import require

CASES = yaml.load(Path(__file__).with_name("alert_cases.yaml").read_text(), yaml.BaseLoader)  # 0x200 is no number


def find_promtool():
    found = shutil.which("promtool") or shutil.which(programs.cache_folder() / "promtool/usr/bin/promtool")
    if not found:
        raise programs.MissingProgramError("promtool is missing. Put Prometheus' on the PATH, or let .ci/run fetch it.")
    return found


@pytest.fixture
def promtool(tmp_path):
    (program,) = require(find_promtool)

    def run(*command, content):
        (tmp_path / "input.yaml").write_text(yaml.safe_dump(content))
        result = subprocess.run([program, *command, tmp_path / "input.yaml"], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_prometheus_reads_every_rule_and_every_query_of_the_dashboard(promtool):
    records = [{"record": f"query_{number}", "expr": query} for number, (query, _) in enumerate(queries())]
    rules = [*ALERTS, *records]
    assert f"{len(rules)} rules found" in promtool(
        "check", "rules", content={"groups": [{"name": "all", "rules": rules}]}
    )


def test_each_fault_raises_its_alert_and_no_other(promtool):
    def unit_test(case):
        series = {name: values for name, values in (CASES["healthy"] | case.get("series", {})).items() if values}
        firing = [{"labels": labels, "value": 1} for labels in case["firing"]]
        query = 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
        return {
            "name": case["name"],
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": case.get("at", "30m"), "exp_samples": firing}],
        }

    promtool("test", "rules", content={"rule_files": [str(ALERTS_FILE)], "tests": list(map(unit_test, CASES["cases"]))})
    raised = {re.search(r'alertname="(\w+)"', labels)[1] for case in CASES["cases"] for labels in case["firing"]}
    assert raised == {alert["alert"] for alert in ALERTS}


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
def test_an_alert_says_what_to_do_and_points_to_a_heading_in_the_docs(alert):
    assert alert["annotations"].keys() == {"summary", "description", "docs"}
    page, anchor = alert["annotations"]["docs"].split("#")
    headings = re.findall(r"^#+ (.*)", (ROOT / page).read_text(), re.MULTILINE)
    assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_dashboard_defines_its_variables_and_no_panel_covers_another():
    used = set(re.findall(r"\$\{?([a-z]+)", str(DASHBOARD)))
    assert used == {variable["name"] for variable in DASHBOARD["templating"]["list"]}
    places = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(cells) == len(set(cells))


def test_a_misspelt_metric_or_label_would_be_noticed():
    query = 'sum by (pool, the_queue) (rate(a_total{reson="x"}[5m])) / b_totl'
    assert unknown_names(query, ["flavour"], {"a_total": {"pool"}}) == {"the_queue", "reson", "b_totl", "flavour"}
