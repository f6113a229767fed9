"""Making other GPU packages use the simulator. The profiler installs each when it is imported."""
