"""Mixtures and point masses: several populations in one column or one table."""
