"""A kernel in depth: `view` says what is shown, and `text` and `html` draw it."""
