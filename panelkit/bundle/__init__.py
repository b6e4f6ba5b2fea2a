"""What reviewers read: notes, instructions and the diff, in parts."""
