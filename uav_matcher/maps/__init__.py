"""The map file, its reader and its builder."""
