"""The simulator against measurements of real gfx90a devices. `make validate` rewrites docs/accuracy.md."""
