"""What fits return, and how they print."""
