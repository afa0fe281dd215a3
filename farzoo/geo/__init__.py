"""What a map of tiles is saved as, beside its rows."""
