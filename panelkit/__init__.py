"""git panel. The command line and `panelkit.spawn` are public; every other module is internal."""

__version__ = "0.2.0"
