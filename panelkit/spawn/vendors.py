"""Who makes a model, told from its family name. Models retire within months, so there is no list of them."""

import re

UNKNOWN = "unknown"

_FAMILIES = {
    "openai": r"gpt|chatgpt|codex|o\d",
    "anthropic": r"claude|opus|sonnet|haiku",
    "google": r"gemini|gemma|antigravity",
    "alibaba": r"qwen|qwq",
    "meta": r"llama|codellama",
    "mistral": r"mistral|mixtral|codestral|devstral|magistral",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "moonshot": r"kimi",
    "zhipu": r"glm",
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
        for vendor, family in _FAMILIES.items():
            if re.match(rf"(?:{vendor}$|{family})(?![a-z])", part):
                return vendor
    return None
