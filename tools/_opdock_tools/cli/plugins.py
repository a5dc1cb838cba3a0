"""`opdock plugins`."""

from opdock._api.registry import default as registry
from .options import AsJson
from .output import aside, print_json, print_table

_FIELDS = ("name", "version", "distribution", "status", "reason")


def command(as_json: AsJson = False) -> None:
    """List the plugins, and what became of each."""
    with aside():
        registry._rehearse()
        rows = [[getattr(plugin, field) for field in _FIELDS] for plugin in registry.plugins()]
    if as_json:
        print_json([dict(zip(_FIELDS, row, strict=True)) for row in rows])
    else:
        print_table(("plugin", *_FIELDS[1:]), rows)
