"""What any fit can say of its rows and of itself: junk, errors and diagnostics."""
