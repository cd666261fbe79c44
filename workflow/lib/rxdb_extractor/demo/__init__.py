"""A synthetic census in the classic format."""
