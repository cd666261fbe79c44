"""The RedEngine source, tested against a stand-in for the engine."""
