"""Cures, as sentences, commands and files."""
