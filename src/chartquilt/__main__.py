"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

from chartquilt.tasks import ns, program


def main() -> None:
    program.run(ns, "chartquilt")


if __name__ == "__main__":
    main()
