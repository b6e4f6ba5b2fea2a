"""JSON on stdout."""

import click

from panelkit.report import document


def print_json(value: object) -> None:
    """As UTF-8 whatever the locale: a text stream would write what it cannot encode as escapes that are not JSON."""
    click.echo(document.render(value).encode(), nl=False)
