"""The verbs, as click commands. `app.py` says which module holds each."""
