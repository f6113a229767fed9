"""The simulated GPU as a backend: `execution` fills a raw directory, and `reading` reads it."""
