"""The configuration schema, its layers, and trust."""
