"""Plots of results, in Matplotlib."""
