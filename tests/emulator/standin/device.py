"""Stands in for ``cupy.cuda``: devices, streams and events. Work is done at once; waits are counted."""

import threading
import time

from ..state import counters, settings
from . import memory, real

NAME = b"Emulated GPU"
INSUFFICIENT_DRIVER, INVALID_DEVICE = 35, 101
ATTRIBUTES = {  # an H100's
    "ComputeCapabilityMajor": 9,
    "ComputeCapabilityMinor": 0,
    "MaxThreadsPerBlock": 1024,
    "MaxThreadsPerMultiProcessor": 2048,
    "MaxSharedMemoryPerBlock": 48 * 1024,
    "MaxSharedMemoryPerBlockOptin": 227 * 1024,
    "MaxSharedMemoryPerMultiprocessor": 228 * 1024,
    "L2CacheSize": 50 * 2**20,
    "WarpSize": 32,
}
DOUBLE_COST = real.cupy.cuda.runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio
CUDARuntimeError = real.cupy.cuda.runtime.CUDARuntimeError


class _Current(threading.local):
    def __init__(self):
        self.device, self.has_context, self.streams = 0, False, [Stream.null]


def getDeviceCount():
    if not settings.devices:
        raise CUDARuntimeError(INSUFFICIENT_DRIVER)
    return settings.devices


def _existing(device):
    if not 0 <= device < getDeviceCount():
        raise CUDARuntimeError(INVALID_DEVICE)
    return device


def getDevice():
    return _existing(_current.device)


def setDevice(device):
    """Since CUDA 12 this makes a context on the device."""
    _current.device = _existing(device)
    work_on_current()


def work_on_current():
    """Notes that the current device is used, and returns its number."""
    _current.has_context = True
    counters.devices.add(getDevice())
    return getDevice()


def deviceGetAttribute(attrib, device):
    _existing(device)
    return {DOUBLE_COST: settings.double_cost}[attrib]


def getDeviceProperties(device):
    _existing(device)
    return {
        "name": NAME,
        "integrated": 0,
        "totalGlobalMem": settings.memory,
        "major": ATTRIBUTES["ComputeCapabilityMajor"],
        "minor": ATTRIBUTES["ComputeCapabilityMinor"],
        "multiProcessorCount": settings.multiprocessors,
        "sharedMemPerBlock": ATTRIBUTES["MaxSharedMemoryPerBlock"],
        "sharedMemPerBlockOptin": ATTRIBUTES["MaxSharedMemoryPerBlockOptin"],
    }


def memGetInfo():
    work_on_current()
    return settings.memory - counters.live_bytes, settings.memory


def synchronize():
    work_on_current()
    counters.syncs += 1


class Device:
    attributes = property(lambda self: ATTRIBUTES | {"MultiProcessorCount": settings.multiprocessors})
    compute_capability = "90"
    mem_info = property(lambda self: memGetInfo())

    def __init__(self, device=None):
        self.id, self._before = getDevice() if device is None else int(device), []

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __enter__(self):
        self._before.append(getDevice())
        if self.id != getDevice():
            setDevice(self.id)
        return self

    def __exit__(self, *error):
        setDevice(self._before.pop())

    def use(self):
        setDevice(self.id)
        return self

    def synchronize(self):
        synchronize()


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._time = None

    def record(self, stream=None):
        self._time = time.perf_counter()

    def synchronize(self):
        synchronize()


def get_elapsed_time(start_event, end_event):
    return 1000 * (end_event._time - start_event._time)


class Stream:
    done = True

    def __init__(self, null=False, non_blocking=False, ptds=False):
        self.ptr = 0 if null else id(self)

    def __enter__(self):
        _current.streams.append(self)
        return self

    def __exit__(self, *error):
        _current.streams.pop()

    def use(self):
        _current.streams[-1] = self
        return self

    def synchronize(self):
        synchronize()

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        pass


class ExternalStream(Stream):
    def __init__(self, ptr, device_id=-1):
        self.ptr = ptr


Stream.null = Stream(null=True)
_current = _Current()


def get_current_stream(device_id=-1):
    return _current.streams[-1]


cuda = real.Module(
    real.cupy.cuda,
    Device=Device,
    Event=Event,
    Stream=Stream,
    ExternalStream=ExternalStream,
    get_current_stream=get_current_stream,
    get_elapsed_time=get_elapsed_time,
    get_device_id=getDevice,
    is_available=lambda: settings.devices > 0,
    memory=real.Module(real.cupy.cuda.memory, OutOfMemoryError=memory.OutOfMemoryError),
    compiler=real.Module(real.cupy.cuda.compiler, CompileException=real.cupy.cuda.compiler.CompileException),
    driver=real.Module(
        real.cupy.cuda.driver,
        CUDADriverError=real.cupy.cuda.driver.CUDADriverError,
        ctxGetCurrent=lambda: int(_current.has_context),
    ),
    nvrtc=real.cupy.cuda.nvrtc,
    runtime=real.Module(
        real.cupy.cuda.runtime,
        CUDARuntimeError=CUDARuntimeError,
        cudaDevAttrSingleToDoublePrecisionPerfRatio=DOUBLE_COST,
        deviceGetAttribute=deviceGetAttribute,
        getDevice=getDevice,
        setDevice=setDevice,
        getDeviceCount=getDeviceCount,
        getDeviceProperties=getDeviceProperties,
        memGetInfo=memGetInfo,
        deviceSynchronize=synchronize,
        runtimeGetVersion=lambda: 13000,
        driverGetVersion=lambda: 13000 if settings.devices else 0,
    ),
)
