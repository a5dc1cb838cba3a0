import gc
import sys
import threading

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.linspace(-40, 40, 24 * 20, dtype="float32").reshape(24, 20)
UNORDERED = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture(scope="module")
def context():
    if len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    handles = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    name = od.Tensor.empty(1, "F32", "opencl").device.name
    return cl.Context([handles[int(name.partition(":")[2])]])


@pytest.fixture
def queue(context):
    return cl.CommandQueue(context)


def new_queue(context, properties=0):
    if properties & ~context.devices[0].queue_properties:
        pytest.skip("no out-of-order queues")
    return cl.CommandQueue(context, properties=properties)


class LateWrite:
    """Queues a write of X to `array`, which is held up until `open_soon` is called."""

    def __init__(self, array, queue, record=True):
        self.gate = cl.UserEvent(queue.context)
        self.source = cl_array.to_device(queue, X)
        event = cl.enqueue_copy(queue, array.data, self.source.data, wait_for=[self.gate])
        if record:
            array.add_event(event)
        self.rescue = threading.Timer(60, self.gate.set_status, [COMPLETE])  # fail, do not hang
        self.rescue.daemon = True
        self.rescue.start()

    def open_soon(self):
        """From another thread, so that work which fails to wait gets ahead of the write."""
        self.rescue.cancel()
        threading.Timer(0.2, self.gate.set_status, [COMPLETE]).start()


def blank(queue):
    """Zeros, after a call that leaves nothing to compile, which would hide a race."""
    array = cl_array.to_device(queue, np.zeros_like(X))
    od.ops.floor(array).get()
    return array


def test_result_is_their_kind_on_their_queue(queue):
    result = od.ops.floor(cl_array.to_device(queue, X))
    assert type(result) is cl_array.Array
    assert result.queue == queue and result.context == queue.context
    assert_same(result.get(), np.floor(X))


def test_nothing_passes_through_the_host(queue):
    flags = cl.mem_flags.HOST_NO_ACCESS | cl.mem_flags.COPY_HOST_PTR
    x, out = (
        cl_array.Array(queue, X.shape, X.dtype, data=cl.Buffer(queue.context, flags, hostbuf=X))
        for _ in range(2)
    )
    assert od.ops.floor(x, out=out) is out
    assert_same(od.ops.floor(out).get(), np.floor(X))


VIEWS = {
    "offset": lambda a: a[3:],
    "odd offset": lambda a: a.reshape(-1)[1:98],
    "crop": lambda a: a[2:9, 3:14],
    "steps": lambda a: a[::3, 1::2],
    "reversed": lambda a: a[::-1, ::-1],
    "transposed": lambda a: a.T,
    "column": lambda a: a[:, 5],
    "element": lambda a: a[4, 5, ...],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_as_input_and_out(queue, view):
    x, whole, expected = cl_array.to_device(queue, X), cl_array.to_device(queue, -X), -X
    assert_same(od.ops.floor(view(x)).get(), np.asarray(np.floor(view(X))))
    od.ops.floor(view(x), out=view(whole))
    view(expected)[...] = np.floor(view(X))
    assert_same(whole.get(), expected)


def test_host_operands_are_carried_and_host_out_is_filled(queue):
    x = cl_array.to_device(queue, X)
    assert_same(od.ops.sub(x, 2).get(), X - 2)
    assert_same(od.ops.sub(X[0], x).get(), X[0] - X)
    assert_same(od.ops.sub(X, 1, out=x).get(), X - 1)
    out = np.empty_like(X)
    assert od.ops.sub(x, x[0], out=out) is out
    assert_same(out, (X - 1) - (X - 1)[0])


def test_overlapping_views_read_the_old_values(queue):
    x, expected = cl_array.to_device(queue, X), X.copy()
    od.ops.floor(x[::-1][1:], out=x[1:])
    expected[1:] = np.floor(X[::-1][1:])
    assert_same(x.get(), expected)


def test_overlapping_sub_buffers_read_the_old_values(queue):
    step = queue.device.mem_base_addr_align // 8
    data = np.arange(64 * step, dtype="float32") + 0.5
    whole, size = cl_array.to_device(queue, data), data.size - step // 4
    early, late = (
        cl_array.Array(queue, size, "float32", data=whole.data.get_sub_region(start, size * 4))
        for start in (0, step)
    )
    od.ops.floor(early, out=late)
    assert_same(late.get(), np.floor(data[:size]))


def test_buffer_over_unaligned_host_memory(queue):
    memory = np.arange(1025, dtype="float32") + 0.5
    memory = memory[1:] if memory.ctypes.data % 16 == 0 else memory[:-1]
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
    x = cl_array.Array(queue, memory.shape, "float32", data=buffer)
    assert_same(od.ops.floor(x).get(), np.floor(memory))


def test_result_comes_from_their_allocator(queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    x = cl_array.to_device(queue, X, allocator=pool)
    result = od.ops.floor(x)
    assert result.allocator is pool and pool.active_blocks == 2
    assert_same(result.get(), np.floor(X))
    del x, result
    gc.collect()
    assert pool.active_blocks == 0


@pytest.mark.parametrize("properties", [0, UNORDERED], ids=["in order", "out of order"])
@pytest.mark.parametrize("wrapped", [False, True], ids=["array", "tensor"])
def test_waits_for_events_from_another_queue(context, properties, wrapped):
    queue, writer, reader = (new_queue(context, properties) for _ in range(3))
    x, out = blank(queue), blank(queue)
    operands = (od.Tensor(x), od.Tensor(out)) if wrapped else (x, out)
    od.ops.floor(operands[0], out=operands[1])
    write = LateWrite(x, writer)
    od.ops.floor(operands[0], out=operands[1])
    write.open_soon()
    assert_same(out.get(reader), np.floor(X))


def test_follows_unrecorded_work_on_an_out_of_order_queue(context):
    queue = new_queue(context, UNORDERED)
    x = blank(queue)
    write = LateWrite(x, queue, record=False)
    result = od.ops.floor(x)
    write.open_soon()
    assert_same(result.get(), np.floor(X))


def test_two_queues_of_one_context(context):
    one, two = new_queue(context), new_queue(context)
    a, b = blank(one), blank(two)
    od.ops.sub(a, b).get()
    write = LateWrite(b, two, record=False)
    result = od.ops.sub(a, b)
    cl.enqueue_fill_buffer(two, b.data, np.float32(7), 0, b.nbytes)
    write.open_soon()
    assert result.queue == one
    assert_same(result.get(), 0 - X)


def test_many_calls_neither_block_nor_pile_up_events(queue):
    x = blank(queue)
    write = LateWrite(x, queue)
    for _ in range(40):
        od.ops.sub(x, x[0:1], out=x)
    assert len(x.events) == 1
    write.open_soon()
    assert_same(x.get(), X - X[0])


def test_an_unfinished_upload_does_not_block_the_call(queue):
    x = blank(queue)
    write = LateWrite(x, queue)
    x.set(-X, async_=True)
    result = od.ops.floor(x)
    assert isinstance(x.events[0], cl.NannyEvent)
    write.open_soon()
    assert_same(result.get(), np.floor(-X))


def test_synchronize_waits_for_a_callers_queue(queue):
    x = blank(queue)
    tensor, write = od.Tensor(x), LateWrite(x, queue)
    od.ops.floor(tensor, out=tensor)
    write.open_soon()
    tensor.device.synchronize()
    statuses = {event.command_execution_status for event in x.events}
    queue.finish()
    assert statuses == {COMPLETE}


def test_array_without_a_queue_joins_another_or_is_refused(queue):
    x = cl_array.to_device(queue, X)
    assert_same(od.ops.sub(x.with_queue(None), x[0]).get(), X - X[0])
    with pytest.raises(od.ValidationError, match="with_queue"):
        od.ops.floor(x.with_queue(None))


def test_other_contexts_are_refused(queue):
    x = cl_array.to_device(queue, X)
    other = cl_array.to_device(cl.CommandQueue(cl.Context([queue.device])), X)
    with pytest.raises(od.ValidationError, match=r"sub: b: .* another context"):
        od.ops.sub(x, other)
    with pytest.raises(od.ValidationError, match="own context"):
        od.ops.sub(x, od.Tensor(X).to("opencl"))
    with pytest.raises(od.ValidationError, match="never moves unasked"):
        od.ops.floor(x, device="cpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"offset": 2}, "multiples of 4"),
        ({"strides": (6,)}, "multiples of 4"),
        ({"offset": X.nbytes - 4}, "of a buffer of"),
        ({"strides": (-4,)}, "reach bytes -12"),
        ({"dtype": ">f4"}, "astype"),
        ({"dtype": "complex64"}, "no type for complex64"),
    ],
)
def test_views_that_a_device_cannot_read_are_refused(queue, options, message):
    data = cl_array.to_device(queue, X).data
    with pytest.raises(od.ValidationError, match=message):
        od.ops.floor(cl_array.Array(queue, 4, data=data, **{"dtype": "float32", **options}))


def test_unfit_out_is_refused(queue):
    read_only = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, X.nbytes)
    with pytest.raises(od.ValidationError, match="read-only"):
        od.ops.floor(X, out=cl_array.Array(queue, X.shape, X.dtype, data=read_only))
    data = cl_array.to_device(queue, X).data
    with pytest.raises(od.ValidationError, match="overlaps itself"):
        od.ops.floor(X, out=cl_array.Array(queue, X.shape, X.dtype, data=data, strides=(0, 4)))


def test_shared_virtual_memory_is_refused(queue):
    try:
        allocator = cl.tools.SVMAllocator(queue.context, queue=queue)
        x = cl_array.empty(queue, 4, "float32", allocator=allocator)
    except (cl.Error, AttributeError):
        pytest.skip("no shared virtual memory")
    with pytest.raises(od.ValidationError, match="shared virtual memory"):
        od.ops.floor(x)


def test_tensor_shares_their_memory(queue):
    x = cl_array.to_device(queue, X)
    tensor = od.Tensor(x)
    assert tensor.device in od.devices()[1:]
    tensor[0].copy_from(3)
    assert (x.get()[0] == 3).all()
    result = od.ops.sub(tensor, x)
    assert isinstance(result, od.Tensor) and not result.numpy().any()


def test_plans_and_windows(queue):
    x, out = cl_array.to_device(queue, X), cl_array.to_device(queue, X)
    assert od.validate("floor", x)
    plan = od.configure("floor", x)
    assert_same(plan.run(x).get(), np.floor(X))
    first, *rest = plan.window.split(3)
    assert plan.run(x, out=out, window=first) is out
    assert_same(out.get(), np.concatenate([np.floor(X[:8]), X[8:]]))
    with pytest.raises(od.ValidationError, match="needs out="):
        plan.run(x, window=rest[0])
    with pytest.raises(od.ValidationError, match="this plan is for"):
        plan.run(x[1:])


def test_old_queues_are_let_go_but_not_under_a_tensor(context):
    first, second = new_queue(context), new_queue(context)
    x = cl_array.to_device(first, X)
    tensor = od.Tensor(x)
    od.ops.floor(cl_array.to_device(second, X)).get()
    held = sys.getrefcount(second)
    for _ in range(20):
        od.ops.floor(cl_array.to_device(new_queue(context), X)).get()
    gc.collect()
    left = sys.getrefcount(second)
    assert left < held
    assert not od.ops.sub(tensor, od.Tensor(x)).numpy().any()


def test_results_on_the_host_and_tuples_of_indices(queue):
    x = cl_array.to_device(queue, X)
    assert od.ops.minmax(x[::-1, 1:]) == (X[:, 1:].min(), X.max())
    rows, columns = np.array([0, 3, 3]), np.array([1, 2, 2])
    expected = X.copy()
    np.add.at(expected, (rows, columns), np.float32([5, 6, 7]))
    indices = cl_array.to_device(queue, rows), columns
    assert_same(od.ops.scatter(x, indices, [5, 6, 7], reduce="add").get(), expected)


def read_only(queue, nbytes):
    return cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, nbytes)


def test_a_read_only_buffer_in_a_tensor_is_not_written(queue):
    x = od.Tensor(cl_array.to_device(queue, X))
    out = od.Tensor(cl_array.to_device(queue, X, allocator=lambda n: read_only(queue, n)))
    od.ops.floor(x, out=od.Tensor(cl_array.to_device(queue, X)))  # leaves a route
    for write in [
        lambda: od.ops.floor(x, out=out),
        lambda: od.ops.floor(x[1:], out=out[1:]),
        lambda: out.T.copy_from(0),
    ]:
        with pytest.raises(od.ValidationError, match="read-only"):
            write()
    assert_same(out.numpy(), X)


def test_a_result_is_writable_whatever_the_allocator(queue):
    result = od.ops.floor(cl_array.to_device(queue, X, allocator=lambda n: read_only(queue, n)))
    assert not result.base_data.flags & cl.mem_flags.READ_ONLY
    assert_same(od.ops.floor(result, out=result).get(), np.floor(X))


@pytest.mark.parametrize("together", [False, True])
def test_finished_jobs_leave_little_in_pools(context, together):
    sessions, results = [], []
    for _ in range(20):
        results.append(od.ops.floor(od.Tensor(cl_array.to_device(cl.CommandQueue(context), X))))
        sessions.append((results[-1]._data._session, results[-1]._data._session._pool))
        results[-1].numpy()
        if not together:
            results.clear()
    results.clear()
    assert sum(pool.held_blocks + session._pool.held_blocks > 0 for session, pool in sessions) == 1


def test_short_lived_arrays_over_a_wrapped_buffer_are_forgotten(queue):
    array = cl_array.to_device(queue, X)
    tensor = od.Tensor(array)
    for _ in range(50):
        od.ops.floor(cl_array.Array(queue, X.shape, X.dtype, data=array.data)).finish()
    assert len(tensor._data._root.peers) == 1


def test_the_remedy_for_tensors_in_two_contexts(queue):
    theirs = od.Tensor(cl_array.to_device(queue, X))
    ours = od.Tensor(X).to(theirs.device)
    with pytest.raises(od.ValidationError, match=r"Pass the \.numpy\(\) of an input"):
        od.ops.sub(theirs, ours)
    assert not od.ops.sub(theirs, ours.numpy()).numpy().any()
    assert not od.ops.sub(theirs.numpy(), ours).numpy().any()


def test_bfloat16(queue):
    halves = od.ops.cast(cl_array.to_device(queue, X), "bfloat16")
    assert type(halves) is cl_array.Array and halves.dtype.name == "bfloat16"
    assert_same(od.ops.cast(halves[::-1], "F32").get(), X[::-1].astype(halves.dtype).astype("f4"))
