"""Rebuild records from the frequency tables of the vendor's engine, which alone opens .rxdb."""
