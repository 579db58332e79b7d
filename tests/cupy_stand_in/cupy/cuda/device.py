"""A card, and the context that makes it the current one."""

import simulator

from . import runtime


class Device:
    __hash__ = None

    def __init__(self, device=None):
        self.id = runtime.getDevice() if device is None else int(device)

    @property
    def mem_info(self):
        return simulator.machine.card_bytes - simulator.used_bytes(self.id), simulator.machine.card_bytes

    def synchronize(self):
        simulator.note("read", "synchronize")

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __enter__(self):
        simulator.devices().append(self.id)
        return self

    def __exit__(self, *error):
        simulator.devices().pop()
