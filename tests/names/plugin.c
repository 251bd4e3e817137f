/* The CPU plugin in other words: NAMED_DEVICE is its device's name, and NAMED_TEXT is whatever else
 * a driver may have a say in. */
#include <dlfcn.h>
#include <stdlib.h>
#include <tare/plugin.h>

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    tare_plugin_entry entry = (tare_plugin_entry)dlsym(
        dlopen(TARE_BUILD_DIR "/lib/tare/libtare-cpu.so", RTLD_NOW), "tare_plugin_open");
    tare_status status = entry(host, plugin, error);
    if (status)
        return status;
    tare_plugin *table = (tare_plugin *)*plugin;
    tare_device *device = (tare_device *)table->devices[0];
    device->name = getenv("NAMED_DEVICE");
    table->name = table->notes = device->description = getenv("NAMED_TEXT");
    host->log(host->context, TARE_LOG_WARNING, table->name);
    return TARE_OK;
}
