"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

from chartquilt.tasks import ns, program


def main() -> None:
    """Run the console program."""
    program.run(ns, "chartquilt")


if __name__ == "__main__":
    main()
