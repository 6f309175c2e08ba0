"""A comparison as one HTML file, which loads nothing and runs nothing."""

from importlib.resources import files

from playcall.simulation.replay.comparison import ComparisonReport


def html_of(report: ComparisonReport) -> str:
    import jinja2

    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(report=report)
