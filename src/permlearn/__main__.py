"""``python -m permlearn``."""

from permlearn.cli import main

if __name__ == "__main__":
    main()
