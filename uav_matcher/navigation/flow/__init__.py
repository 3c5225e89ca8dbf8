"""Frames to optical flow, in the picture alone."""
