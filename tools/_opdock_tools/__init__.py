"""The command line, the kit, the adapters and aids for plugins. Each loads only when it is used."""

import opdock  # noqa: F401  (first, since the facade imports this package in turn)
