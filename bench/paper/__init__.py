"""The study of the paper that gpurecon follows, repeated. Run it with `python -m bench.paper`."""
