"""What a database holds, apart from how it is stored."""
