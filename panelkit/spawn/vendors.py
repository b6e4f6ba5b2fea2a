"""Who makes a model, told from its family name. Models retire within months, so there is no list of them."""

from itertools import takewhile

UNKNOWN = "unknown"

_FAMILIES = {
    "openai": ("gpt", "chatgpt", "codex", "o"),
    "anthropic": ("claude", "opus", "sonnet", "haiku"),
    "google": ("gemini", "gemma", "antigravity"),
    "alibaba": ("qwen", "qwq"),
    "meta": ("llama", "codellama"),
    "mistral": ("mistral", "mixtral", "codestral", "devstral", "magistral"),
    "deepseek": ("deepseek",),
    "xai": ("grok",),
    "moonshot": ("kimi",),
    "zhipu": ("glm",),
}

# The variables that hold each vendor's API key, in order of preference.
API_KEYS = {
    "openai": ("CODEX_API_KEY", "OPENAI_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "mistral": ("MISTRAL_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "xai": ("XAI_API_KEY",),
}


def model_vendor(model: str | None) -> str | None:
    """The maker of `[provider/...]model`. The model's own name outranks the provider that serves it."""
    for part in reversed(model.lower().split("/") if model else ()):
        family = "".join(takewhile(str.isalpha, part))
        for vendor, families in _FAMILIES.items():
            if part == vendor or family in families:
                return vendor
    return None
