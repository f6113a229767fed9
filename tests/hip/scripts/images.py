"""An image filter and a game of life, with launch shapes from NumPy and several devices if there are any."""

import numpy as np
from numba import cuda, int16


@cuda.jit(device=True)
def luminance(pixel):
    red, green, blue = pixel
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@cuda.jit(lineinfo=True, cache=True)
def threshold(image, alive, level=127):
    x, y = cuda.grid(2)
    height, width, _ = image.shape
    if x < height and y < width:
        alive[x, y] = luminance(image[x, y]) > level


@cuda.jit
def life(now, then):
    x, y = cuda.grid(2)
    if x >= now.shape[0] or y >= now.shape[1]:
        return
    count = int16(0)
    for dx in (-1, 0, 1):
        for dy in range(-1, 2):
            count += now[(x + dx) % len(now)][(y + dy) % now.shape[-1]]
    then[x, y] = count == 3 or (now[x, y] and count == 4)


image = np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8)
threads = [8, 8]
blocks = tuple(np.ceil(np.array(image.shape[:2]) / threads).astype(int))
cuda.select_device(len(cuda.list_devices()) - 1)
now = cuda.device_array(image.shape[:2], dtype=bool)
then = cuda.device_array_like(now)
threshold[blocks, threads](image, now)
life[blocks, threads](now, then)

expected = image @ [0.2126, 0.7152, 0.0722] > 127
count = sum(np.roll(expected, (dx, dy), (0, 1)).astype(int) for dx in (-1, 0, 1) for dy in (-1, 0, 1))
np.testing.assert_array_equal(then, (count == 3) | expected & (count == 4))
