"""The table of harnesses: what can be known of each without loading it."""

from typing import NamedTuple


class Traits(NamedTuple):
    """One line of the table."""

    home: str  # "module.Class" under harnesses/
    vendor: str | None = None  # whose model answers when the seat names none
    program: str | None = None  # the CLI that it drives
    needs: tuple[str, ...] = ()  # seat keys that it cannot do without
    exclusive: bool = False  # it cannot run a rival's models
    confined: bool = False  # it can be held to reading
    writes: bool = False  # it has an edit mode, for `write=True`


HARNESSES = {
    "codex": Traits("codex.Codex", "openai", "codex", exclusive=True, confined=True, writes=True),
    "claude": Traits("claude.Claude", "anthropic", "claude", exclusive=True, confined=True, writes=True),
    "claude-tui": Traits("claude_tui.ClaudeTui", "anthropic", "claude", exclusive=True, confined=True),
    "agy": Traits("agy.Agy", "google", "agy"),
    "gemini": Traits("gemini.Gemini", "google", "gemini", exclusive=True, confined=True),
    "copilot": Traits("copilot.Copilot", program="copilot", confined=True),
    "opencode": Traits("opencode.Opencode", program="opencode", needs=("model",), confined=True),
    "openai": Traits("openai.ChatCompletions", needs=("url", "model"), confined=True),
    "omnigent": Traits("omnigent.Omnigent", needs=("url", "model")),
    "command": Traits("command.Command", needs=("command",), writes=True),
}
