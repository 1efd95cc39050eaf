"""The entry point of ``chartquilt`` and ``python -m chartquilt``."""

import gc
import sys


def main() -> None:
    # A run makes millions of objects and few cycles; Python's default would scan them often.
    gc.set_threshold(200_000, 20, 20)
    # A thread that feeds Helm should not wait 5 ms for its turn behind one that computes.
    sys.setswitchinterval(0.001)
    from chartquilt.tasks import ns, program

    try:
        program.run(ns, "chartquilt")
    finally:
        gc.freeze()  # Spares the exit one more scan.


if __name__ == "__main__":
    main()
