"""What to extract: the profile, the tables that it compiles to, and the inventory."""
