"""The speed of the simulator, beside native code and other simulators. `make bench` runs it."""
