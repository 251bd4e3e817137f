/* tare-check, which `tare check` starts: runs the cases on each device of a plugin.
 *
 *     tare-check PLUGIN PREFIX FIRST
 *
 * PLUGIN is a name or a path, and PREFIX chooses cases by name. FIRST is how many of them, counted
 * across the devices, to leave out, so that the command can go on after a crash. It prints lines
 * with tabs between their fields:
 *
 *     begin DEVICE CASE
 *     end PASSED FAILED SKIPPED FIRST-FAILURE     counts of graphs
 *     error MESSAGE, or done                      the last line */
#include "conformance/case.h"
#include "conformance/guard.h"
#include "support/error.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEVICES = 64, CASE_SECONDS = 600 };

static tare_plugin_entry subject_entry, cpu_entry;

static tare_status open_subject(const tare_host *host, const tare_plugin **plugin,
                                tare_error *error) {
    return guard_open(subject_entry, host, plugin, error);
}

static tare_status open_cpu(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    return guard_open(cpu_entry, host, plugin, error);
}

/* It opens no plugin but those given, and lists the files of the others. */
static tare_status create_runtime(const tare_plugin_entry *plugins, const char *device,
                                  tare_runtime **runtime, tare_error *error) {
    tare_runtime_options options = {.struct_size = sizeof options,
                                    .flags = TARE_RUNTIME_ALL_DEVICES,
                                    .devices = device,
                                    .plugins = "",
                                    .linked_plugins = plugins,
                                    .cache_folder = ""};
    return tare_runtime_create(&options, runtime, error);
}

/* ---- Finding the plugin and its devices ---- */

static tare_status load_file(const char *path, tare_plugin_entry *entry, tare_error *error) {
    char whole[PATH_MAX];
    void *library = dlopen(realpath(path, whole) ? whole : path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, TARE_ERROR_FILE, "%s", dlerror());
    *entry = (tare_plugin_entry)dlsym(library, "tare_plugin_open");
    return *entry ? TARE_OK
                  : fail(error, TARE_ERROR_FORMAT, "%s does not export tare_plugin_open", path);
}

static tare_status load_plugin(const char *name, tare_plugin_entry *entry, tare_error *error) {
    if (strpbrk(name, "/."))
        return load_file(name, entry, error);
    tare_runtime *runtime;
    tare_status status = create_runtime(NULL, "", &runtime, error);
    if (status)
        return status;
    const tare_plugin_info *info;
    for (uint32_t i = 0; (info = tare_runtime_plugin(runtime, i)); i++)
        if (*name && strcmp(info->name, name) == 0)
            break;
    status = info ? load_file(info->path, entry, error)
                  : fail(error, TARE_ERROR_FILE,
                         "there is no plugin '%s'; 'tare devices' lists them", name);
    tare_runtime_release(runtime);
    return status;
}

struct subject {
    uint32_t device_count;
    char devices[MAX_DEVICES][64];
    bool is_cpu; /* so the usual CPU plugin cannot stand beside it */
};

/* The plugin is not guarded here, so that the runtime judges its own table. */
static tare_status list_devices(struct subject *subject, tare_error *error) {
    tare_runtime *runtime;
    tare_status status =
        create_runtime((tare_plugin_entry[]){subject_entry, NULL}, "", &runtime, error);
    if (status)
        return status;
    const tare_plugin_info *info = tare_runtime_plugin(runtime, 0);
    subject->is_cpu = strcmp(info->name, "cpu") == 0;
    const tare_device_info *device;
    for (uint32_t i = 0; i < MAX_DEVICES && (device = tare_runtime_device(runtime, i)); i++) {
        snprintf(subject->devices[subject->device_count++], sizeof *subject->devices, "%s",
                 device->name);
        subject->is_cpu |= strcmp(device->name, "cpu") == 0;
    }
    if (!subject->device_count)
        status = fail(error, TARE_ERROR_DEVICE, "the plugin offers no device%s%s",
                      *info->reason ? ": " : "", info->reason);
    tare_runtime_release(runtime);
    return status;
}

/* ---- Counting graphs ---- */

static struct tally {
    const char *device;
    bool has_run_here, has_run_elsewhere; /* the present graph */
    int passed, failed, skipped;
    tare_error first_failure;
} tally;

static void witness_group(const tare_device *device) {
    *(strcmp(device->name, tally.device) == 0 ? &tally.has_run_here : &tally.has_run_elsewhere) =
        true;
}

static void count_graph(const char *label, const char *failure) {
    if (failure && !tally.failed++)
        error_set(&tally.first_failure, TARE_OK, "%s: %s", label, failure);
    if (!failure)
        ++*(tally.has_run_here && !tally.has_run_elsewhere ? &tally.passed : &tally.skipped);
    tally.has_run_here = tally.has_run_elsewhere = false;
}

struct request {
    FILE *output;
    const char *prefix;
    long first;
};

static tare_status check_device(struct request *request, const char *device, bool is_cpu,
                                tare_error *error) {
    const tare_plugin_entry plugins[] = {open_cpu, open_subject, NULL};
    tare_runtime *runtime;
    tare_status status = create_runtime(plugins + is_cpu, device, &runtime, error);
    if (status)
        return status;
    for (int i = 0; i < case_count; i++) {
        if (strncmp(cases[i].name, request->prefix, strlen(request->prefix)) != 0 ||
            request->first-- > 0)
            continue;
        fprintf(request->output, "begin\t%s\t%s\n", device, cases[i].name);
        tally = (struct tally){.device = device};
        alarm(CASE_SECONDS);
        trial_perform(cases[i].function, runtime, count_graph);
        fprintf(request->output, "end\t%d\t%d\t%d\t%s\n", tally.passed, tally.failed, tally.skipped,
                tally.first_failure.message);
    }
    tare_runtime_release(runtime);
    return TARE_OK;
}

int main(int count, char **words) {
    /* Drivers and their layers print too, so the answers get a descriptor of their own. */
    FILE *output = fdopen(dup(STDOUT_FILENO), "w");
    if (count != 4 || !output || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        fputs("This program is part of tare; use 'tare check PLUGIN'.\n", stderr);
        return 2;
    }
    setvbuf(output, NULL, _IOLBF, 0);
    /* The command ignores it, but with the command gone there is no reason to go on. */
    signal(SIGPIPE, SIG_DFL);
    guard_witness = witness_group;
    struct request request = {output, words[2], strtol(words[3], NULL, 10)};
    struct subject subject = {0};
    tare_error error;
    tare_status status = load_plugin(words[1], &subject_entry, &error);
    if (!status)
        status = list_devices(&subject, &error);
    if (!status && !subject.is_cpu)
        status = load_plugin("cpu", &cpu_entry, &error);
    for (uint32_t i = 0; !status && i < subject.device_count; i++)
        status = check_device(&request, subject.devices[i], subject.is_cpu, &error);
    if (status)
        fprintf(output, "error\t%s\n", error.message);
    else
        fputs("done\n", output);
    return fclose(output) != 0;
}
