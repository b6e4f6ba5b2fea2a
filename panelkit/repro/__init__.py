"""Running the script of a finding, in a sandbox, on the head and on the base."""
