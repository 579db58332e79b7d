"""The simulation behind `gpurecon.datasets.cylinder_wake`. Run it with `python -m bench.wake`."""
