"""The trace model: what every reader fills, and every writer and analysis reads."""
