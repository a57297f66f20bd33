"""Files in and out. Geometry and units are settled here."""
