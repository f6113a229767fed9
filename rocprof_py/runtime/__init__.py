"""The HIP runtime of the simulated GPUs, over an HSA layer and a driver. `api` is its face."""
