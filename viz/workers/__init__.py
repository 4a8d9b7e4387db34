"""Runs slow work away from the viewers' threads, and contains its failures."""
