"""The bodies of the commands, and what they print."""
