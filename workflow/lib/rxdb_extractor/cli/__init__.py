"""The `rxdb` command."""
