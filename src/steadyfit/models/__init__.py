"""What can be fitted. Each model is bound to its rows."""
