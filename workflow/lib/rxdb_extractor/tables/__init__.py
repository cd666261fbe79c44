"""Counts over queries: frequency tables, risk, quality and controls."""
