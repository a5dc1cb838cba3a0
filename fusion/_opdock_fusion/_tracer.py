"""Found only when the C extension of this name is missing, since Python prefers an extension.

It also lets the import check see the extension as a module.
"""

raise ImportError("opdock's C extension is not built. In a clone, run: pip install --editable .")
