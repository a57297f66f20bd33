"""From masks to something to look at."""
