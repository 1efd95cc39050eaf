"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

import gc


def main() -> None:
    # A run makes millions of objects and few cycles; Python's default would scan them often.
    gc.set_threshold(200_000, 20, 20)
    from chartquilt.tasks import ns, program

    try:
        program.run(ns, "chartquilt")
    finally:
        gc.freeze()  # Spares the exit one more scan.


if __name__ == "__main__":
    main()
