"""``python -m custom_nets`` is ``lithoseg``, for launchers such as ``torchrun -m``."""

from custom_nets.cli import main

if __name__ == "__main__":
    main()
