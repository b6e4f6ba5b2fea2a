"""The records that the layers share, and the errors."""
