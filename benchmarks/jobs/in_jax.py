"""jax.jit of NumPy's functions, with jax.numpy in NumPy's place. Each waits for its result."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from examples import demo as _demo

from ..functions.decorated import by_jax as _compiled
from ..functions.decorated import ported as _ported
from . import in_numpy

motion = _compiled(in_numpy.motion)
ccd = _compiled(in_numpy.ccd)
normalize = _compiled(in_numpy.normalize)
gelu = _compiled(in_numpy.gelu)
swiglu = _compiled(in_numpy.swiglu)
extent = _compiled(in_numpy.extent)
squared_error = _compiled(in_numpy.squared_error)
blend = _compiled(in_numpy.blend)
ratio = _compiled(in_numpy.ratio)
count = _compiled(in_numpy.count)
energy = _compiled(in_numpy.energy)
gaussian = _compiled(in_numpy.gaussian)
detect = _compiled(in_numpy.detect)
calibrate = _compiled(in_numpy.calibrate)
quantize = _compiled(in_numpy.quantize)


@_compiled
def histogram(x: Any) -> Any:
    return jnp.bincount(_ported(in_numpy.bins_of, jnp)(x).ravel(), length=in_numpy.BINS)


@_compiled
def _develop(image: Any, sky: Any, mask: Any) -> Any:
    poster, brightness, bins = _ported(_demo.develop, jnp)(image, sky, mask)
    return poster, brightness == brightness.max(), jnp.bincount(bins.ravel(), length=_demo.BINS)


def demo(image: Any, sky: Any, mask: Any) -> Any:
    poster, is_brightest, counts = _develop(image, sky, mask)
    picture = np.array(poster)
    return (
        picture,
        in_numpy.ring_brightest(picture, np.flatnonzero(np.asarray(is_brightest))),
        counts,
    )
