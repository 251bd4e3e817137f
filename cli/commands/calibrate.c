/* tare calibrate. */
#include "cli/commands/commands.h"
#include "cli/devices/costs.h"
#include "cli/output/escape.h"
#include "support/error.h"

#include <string.h>

static bool is_measured(const tare_device_info *device) {
    return strcmp(device->costs_source, "measured") == 0;
}

static void print_rates(const char *label, double bytes, double operations) {
    printf("  %-22s%10.1f", label, bytes / 1e9);
    if (operations > 0)
        printf("%10.1f", operations / 1e9);
    putchar('\n');
}

static void print_device(const tare_device_info *device) {
    const tare_costs *costs = device->costs;
    escape_line(stdout, "%s: %s", device->name, device->description);
    printf("  %-22s%10s%10s\n", "", "GB/s", "Gop/s");
    const double *bytes = costs->product_bytes_per_second;
    const double *operations = costs->product_operations_per_second;
    /* A type that there was no time for has the rates of the slowest. */
    for (tare_type type = TARE_TYPE_NONE + 1; type < TARE_COST_TYPES; type++)
        if (tare_type_describe(type) &&
            (bytes[type] != bytes[0] || operations[type] != operations[0]))
            print_rates(path_format("products of %s", tare_type_describe(type)->name).text,
                        bytes[type], operations[type]);
    print_rates("other products", bytes[0], operations[0]);
    print_rates("attention", costs->attention_bytes_per_second,
                costs->attention_operations_per_second);
    print_rates("other operators", costs->bytes_per_second, 0);
    bool has_copies = device->kind == TARE_DEVICE_GPU;
    if (has_copies)
        print_rates("copies", costs->copy_bytes_per_second, 0);
    printf("  %.1f us a launch, %.2f us a node", costs->launch_seconds * 1e6,
           costs->node_seconds * 1e6);
    if (has_copies)
        printf(", %.1f us a copy", costs->copy_seconds * 1e6);
    putchar('\n');
}

tare_status command_calibrate(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    tare_status status = job_start(job, NEED_TOKENIZER, error);
    if (status == TARE_OK)
        status = tare_runtime_calibrate(job->runtime, arguments->missing ? 0 : TARE_CALIBRATE_AGAIN,
                                        error);
    if (status != TARE_OK)
        return status;
    uint32_t count = 0;
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(job->runtime, i)); i++) {
        count += is_measured(device);
        if (arguments->json && is_measured(device))
            report_members(&job->report,
                           json_pack("{so}", device->name, costs_describe(device->costs)));
        else if (is_measured(device))
            print_device(device);
        else if (!arguments->json)
            escape_line(stdout, "%s: not measured", device->name);
    }
    if (!count)
        return fail(error, TARE_ERROR_DEVICE, "no device was measured, so plans use default costs");
    return TARE_OK;
}
