"""The files that a new home starts with. No agent runs here."""
