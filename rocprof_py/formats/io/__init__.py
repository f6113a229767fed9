"""What the formats share: bytes, numbers, JSON, SQLite, and writing files whole."""
