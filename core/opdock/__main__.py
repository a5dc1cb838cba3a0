"""`python -m opdock`."""

from ._tools.cli import main

if __name__ == "__main__":
    main()
