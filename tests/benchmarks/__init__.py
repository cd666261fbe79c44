"""Timings. None of this runs as a test."""
