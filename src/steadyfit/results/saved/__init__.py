"""Results without their rows: one class for each kind, which writes and reads its fields."""
