"""The zig toolchain, and the disk cache of what it builds."""
