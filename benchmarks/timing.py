"""How everything here is timed."""

import time

import numpy as np

import texlib


def best(function, budget=0.15):
    """The shortest of at least two calls, in seconds. The first call may compile."""
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def once(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def photograph(side):
    """Four bundled photographs, tiled to any size."""
    textures, camera = texlib.datasets.builtin_textures(), texlib.datasets.builtin_scenes()["camera"]
    four = np.block([[textures["grass"], textures["brick"]], [textures["gravel"], camera]])
    return np.ascontiguousarray(np.tile(four, (-(-side // 1024),) * 2)[:side, :side])


def patches(count):
    side = int(np.ceil(np.sqrt(count)))
    return photograph(32 * side).reshape(side, 32, side, 32).swapaxes(1, 2).reshape(-1, 32, 32)[:count].copy()
