"""What the CUDA runtime tells of the machine."""

import simulator


class CUDARuntimeError(RuntimeError):
    pass


def getDeviceCount():
    if not simulator.machine.n_cards:
        raise CUDARuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return simulator.machine.n_cards


def getDevice():
    getDeviceCount()
    return simulator.devices()[-1]


def getDeviceProperties(device):
    return {"name": b"Stand-in"}
