"""Penalized linear models."""
