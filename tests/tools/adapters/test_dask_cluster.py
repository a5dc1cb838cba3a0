"""On a real cluster of local processes, whose workers have a poorer processor than the client."""

import logging
from logging.handlers import BufferingHandler

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

pytestmark = pytest.mark.slow

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

RANDOM = np.random.default_rng(11)
X = (RANDOM.standard_normal((60, 50)) * 20).astype("float32")
POINTS = RANDOM.integers(-50, 50, (4000, 2))
UPDATES = (10 ** RANDOM.uniform(-4, 8, 4000)).astype("float32")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            env={"OPDOCK_DISABLE_ISA": "sse4,neon"},
        ) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def test_cluster(client):
    """One test, since each process of a parallel run would start a cluster of its own."""

    def listen(dask_worker):  # local, so that it pickles by value
        dask_worker.heard = BufferingHandler(10_000)
        logging.getLogger("opdock").addHandler(dask_worker.heard)
        logging.getLogger("opdock").setLevel("DEBUG")

    client.run(listen)
    x = da.from_array(X, (25, 20))
    assert_same(od.ops.floor(od.ops.sub(x, X[0])).compute(), np.floor(X - X[0]))
    logs = client.run(lambda dask_worker: [each.getMessage() for each in dask_worker.heard.buffer])
    heard = [line for lines in logs.values() for line in lines]
    selected = {line.split()[1] for line in heard if line.startswith("selected")}
    assert selected == {"floor.baseline", "sub.baseline"}

    assert_same(od.ops.sum(x, 0).compute(), od.ops.sum(X, 0))
    plan = od.configure("floor", X)
    assert client.submit(lambda sent: sent.kernel.isa, plan).result() == "baseline"

    a = od.Tensor.quantize(X, od.Quant(0.5, 100), "qasymm8")
    lazy = od.ops.sub(od.Tensor(da.from_array(a.numpy(), 30), a.quant), a[0], out_quant=a.quant)
    assert_same(lazy.numpy(), od.ops.sub(a, a[0], out_quant=a.quant).numpy())

    found = od.ops.minmax_location(x.clip(-40, 40), limit=5).compute()
    assert_same(found.max_locations, np.argwhere(X >= 40)[:5])
    assert found.min_count == (X <= -40).sum()

    points, updates = da.from_array(POINTS, (700, 2)), da.from_array(UPDATES, 900)
    expected = X.copy()
    np.add.at(expected, tuple(POINTS.T), UPDATES)
    assert_same(od.ops.scatter(x, points, updates, reduce="add").compute(), expected)

    points[3333, 1] = 50
    with pytest.raises(od.ValidationError, match="index 50 at position 3333") as caught:
        od.ops.scatter(x, points, updates).compute()
    assert isinstance(caught.value, IndexError)
