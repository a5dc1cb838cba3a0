"""`python -m opdock`."""

from _opdock_tools.cli import main

if __name__ == "__main__":
    main()
