"""Nonlinear curves."""
