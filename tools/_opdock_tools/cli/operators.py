"""`opdock operators`."""

from opdock._api.registry import default as registry
from .kernels import summarize_types
from .options import AsJson
from .output import aside, print_json, print_table


def command(as_json: AsJson = False) -> None:
    """List the operators, with their inputs, attributes and types."""
    with aside():
        found = registry.operators()
    records = [
        {
            "name": operator.name,
            "plugin": operator.plugin,
            "inputs": [operand.name for operand in operator.inputs],
            "attributes": [attribute.name for attribute in operator.attributes],
            "dtypes": operator.dtypes,
        }
        for operator in found
    ]
    if as_json:
        print_json(records)
        return
    rows = [
        (name, plugin, " ".join(inputs), " ".join(attributes), summarize_types(types))
        for name, plugin, inputs, attributes, types in map(dict.values, records)
    ]
    print_table(("operator", "plugin", "inputs", "attributes", "types"), rows)
