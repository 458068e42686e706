"""Everything that persists, and the only code that holds SQL or knows where things lie in a home."""
