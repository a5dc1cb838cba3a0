"""The manual's recipe for a PyTorch custom op, run as it is printed."""

import re
import runpy
import types
from pathlib import Path

import numpy as np
import pytest

import opdock as od

torch = pytest.importorskip("torch")

PAGE = Path(__file__).parents[3] / "docs/other-libraries.md"


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    (code,) = re.findall(
        r"^```python\n(import torch\n.*?)^```", PAGE.read_text("utf-8"), re.M | re.S
    )
    (path := tmp_path_factory.mktemp("manual") / "recipe.py").write_text(code, "utf-8")
    return types.SimpleNamespace(**runpy.run_path(str(path), {"np": np, "od": od}))


def assert_compiles(custom, reference, shapes):
    """Gives how many graphs were made."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    model = torch.compile(lambda x: custom(x * 2).sin(), fullgraph=True, backend=backend)
    for shape in shapes:
        x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
        got, expected = model(x), reference(x * 2).sin()
        torch.testing.assert_close(got, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))
    return len(graphs)


def test_a_fused_function(manual):
    x = torch.randn(4, 3, 2, dtype=torch.float64).permute(2, 1, 0).requires_grad_()
    torch.library.opcheck(manual.custom, (x,), test_utils=("test_schema", "test_faketensor"))
    assert torch.autograd.gradcheck(manual.custom, (x,))
    shapes = (3, 4), (5, 6), (7, 2)
    assert assert_compiles(manual.custom, lambda x: x.logsumexp(-1), shapes) == 2  # one is symbolic


def test_an_operator(manual):
    @torch.library.custom_op("opdock_tests::exp", mutates_args=(), device_types="cpu")
    def exp(x: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(od.ops.exp(x.detach().contiguous()))

    exp.register_fake(lambda x: manual.fake(lambda info: od.configure("exp", info), x))
    exp.register_autograd(
        lambda ctx, grad: grad * ctx.saved_tensors[0],
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(output),
    )
    torch.library.opcheck(exp, (torch.randn(3, requires_grad=True),))
    assert assert_compiles(exp, torch.exp, [(3,), (5,), (8,)]) == 2
