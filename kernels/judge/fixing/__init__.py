"""Searches for the small edit that makes a wrong program right. Start at search.py."""
