"""From a user's tables and formulas to blocks of numbers."""
