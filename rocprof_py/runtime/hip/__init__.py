"""HIP: devices, streams, events, graphs, modules and copies, over the HSA layer."""
