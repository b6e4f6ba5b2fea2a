"""Finding secrets in a change, and masking them in all that reviewers get."""
