"""Minimum Hellinger distance (Beran 1977; Pak 2006)."""
