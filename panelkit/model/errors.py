"""The errors that end a command. Each names its cause and the next step."""


class PanelError(Exception):
    """No trustworthy result could be had."""

    exit_code = 3

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(PanelError):
    """The command was called wrongly, or in the wrong place."""

    exit_code = 2


class ConfigError(UsageError):
    """The configuration is broken or not trusted."""
