"""A study as one HTML page, with no script and no outside request."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairlog.simulate import charts, tables
from fairlog.simulate.advice import tables as advice_tables
from fairlog.simulate.advice.charts import dot_charts
from fairlog.simulate.advice.results import Advice
from fairlog.simulate.report import Study


def page(study: Study, advice: Advice | None = None) -> str:
    """Advice goes before the study that judges it."""
    environment = Environment(
        loader=PackageLoader("fairlog.simulate", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(tables=tables, charts=charts, advice_tables=advice_tables, dot_charts=dot_charts)
    template = environment.get_template("page.html" if advice is None else "advice/page.html")
    return template.render(study=study, report=study.report, advice=advice)
