"""Fused functions of xarray's objects, against their undecorated selves."""

import argparse
import functools
from typing import Any

import numpy as np
import xarray as xr

import opdock as od
from .. import report
from .fused_calls import race

_SHAPES = (16, 512, 1024), (2, 3, 4)
_DIMS = "time", "y", "x"


def greenness(ds: Any) -> Any:
    return ((ds.nir - ds.red) / (ds.nir + ds.red)).where(ds.clear).clip(-1, 1).mean("time")


def standardize(ds: Any) -> Any:
    return (ds.nir - ds.nir.mean("x")) / ds.nir.std("x")


def humidity(ds: Any) -> Any:
    celsius = ds.nir * 40 - 5
    saturation = 6.112 * np.exp(17.67 * celsius / (celsius + 243.5))
    return ds.assign(humidity=(100 * ds.red * 20 / saturation).clip(0, 100))


def _scene(shape: tuple[int, ...]) -> Any:
    nir, red, cloud = np.random.default_rng(0).random((3, *shape), np.float32)
    bands = {"nir": (_DIMS, nir), "red": (_DIMS, red), "clear": (_DIMS, cloud > 0.2)}
    return xr.Dataset(bands, dict(zip(_DIMS, map(np.arange, shape), strict=True)))


def xarray(options: argparse.Namespace) -> str:
    rows = []
    for scene in map(_scene, _SHAPES):
        for function in greenness, standardize, humidity:
            plain, fused = (functools.partial(x, scene) for x in (function, od.fuse(function)))
            xr.testing.assert_allclose(fused(), plain(), atol=1e-4)
            times = race(plain, fused, 3 * options.rounds)
            rows.append([f"`{function.__name__}`", scene.nir.size, *times])
    headings = ["function", "elements", "xarray, µs", "fused, µs", "fused / xarray"]
    return f"## Fused functions of a Dataset\n\n{report.table(headings, rows)}"
