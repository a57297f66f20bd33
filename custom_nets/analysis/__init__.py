"""From masks to measurements."""
