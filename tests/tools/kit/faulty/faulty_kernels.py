"""Two plugins: one defines `twice`, and one adds a kernel with a chosen fault to it."""

import dataclasses

from opdock.plugin import (
    Independent,
    Operand,
    Operator,
    View,
    hookimpl,
    native_kernels,
    opencl_kernel,
)

FAULTS = [
    "none",
    "wrong tail",
    "write past end",
    "write before start",
    "read past end",
    "ignored stride",
    "ignored out stride",
    "changed input",
    "lost negative zero",
    "early write",
    "wrong on threads",
    "wrong on one ISA",
    "crash",
    "hang",
]

OPDOCK_API = 1


@hookimpl
def opdock_operators():
    return Operator(
        "twice",
        inputs=[Operand("x", in_place=True)],
        dtypes=["float32", "float64"],
        reference=lambda x: x + x,
        infer=lambda call: call["x"],
        law=Independent(),
    )


@dataclasses.dataclass
class Faulty:
    fault: str
    isas: tuple | None = ("baseline",)
    dtypes: tuple = ("float32",)
    OPDOCK_API = 1

    def launch(self, launcher, x, out):
        arguments = View(x), View(out), out.size, FAULTS.index(self.fault)
        launcher.launch("twice", launcher.groups_for(out.size), *arguments)

    @hookimpl
    def opdock_kernels(self):
        params = {"fault": lambda call: FAULTS.index(self.fault)}
        return [
            *native_kernels("twice", "twice.c", params=params, isas=self.isas, dtypes=self.dtypes),
            opencl_kernel("twice", "twice.cl", run=self.launch, any_layout=True, dtypes="float32"),
        ]
