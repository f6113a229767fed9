"""The process and its threads: their simulated time, the calls that they are in, and their settings."""
