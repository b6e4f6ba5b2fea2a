"""A run as terminal text, Markdown, JSON, SARIF or HTML."""
