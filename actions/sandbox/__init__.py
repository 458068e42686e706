"""Runs a command inside what the operating system offers to confine it."""
