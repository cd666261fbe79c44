"""A stand-in for RedEngine, written from what is published about it. It is not the engine."""
