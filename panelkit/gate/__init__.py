"""The pipeline, its checks and the decision."""
