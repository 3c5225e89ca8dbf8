"""Recorded and simulated flights: reading, locating, scoring and drawing them."""
