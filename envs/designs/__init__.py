"""Trials that a design file describes."""
