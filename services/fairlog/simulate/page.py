"""A study as one HTML page, with no script and no outside request."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairlog.simulate import charts, tables
from fairlog.simulate.report import Study


def page(study: Study) -> str:
    environment = Environment(
        loader=PackageLoader("fairlog.simulate", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(study=study, report=study.report, tables=tables, charts=charts)
