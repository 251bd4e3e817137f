"""Plugins, threads and budgets."""

from typing import Unpack

from ._calls import Handle, call, listed
from ._convert import Options
from ._declared import DeviceInfo, PluginInfo, PoolInfo, RuntimeOptions
from ._native import lib


class Runtime(Handle):
    """What graphs and models share. It logs to `logging.getLogger("tare")`."""

    _kind = "runtime"

    def __init__(self, **options: Unpack[RuntimeOptions]) -> None:
        given = Options("tare_runtime_options", options)
        given.c.log = lib.on_log
        self._open(lib.tare_runtime_create, given.c)

    @property
    def plugins(self) -> list[PluginInfo]:
        return [PluginInfo.read(each) for each in listed(lib.tare_runtime_plugin, self._handle)]

    @property
    def devices(self) -> list[DeviceInfo]:
        return [DeviceInfo.read(each) for each in listed(lib.tare_runtime_device, self._handle)]

    @property
    def pools(self) -> list[PoolInfo]:
        return [PoolInfo.read(each) for each in listed(lib.tare_runtime_pool, self._handle)]

    def calibrate(self, *, again: bool = False) -> None:
        """Times the devices, for later plans. No other thread may use the runtime meanwhile."""
        call(lib.tare_runtime_calibrate, self._handle, lib.TARE_CALIBRATE_AGAIN if again else 0)
