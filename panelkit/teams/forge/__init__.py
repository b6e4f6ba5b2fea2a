"""Pull requests on GitHub, Gitea and Forgejo: their notes, our comment, and the `/panel` commands."""
