"""Reading a reviewer's reply."""
