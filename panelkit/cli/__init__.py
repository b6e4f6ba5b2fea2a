"""The command line: one small file per verb."""

from panelkit.cli.app import main

__all__ = ["main"]
