#include "runtime/devices/plugins.h"

#include "runtime/devices/lists.h"
#include "support/error.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FILE_PREFIX "libtare-"
#define FILE_SUFFIX ".so"
#define END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

struct search {
    struct plugins *plugins;
    const tare_host *host;
    const char *allowed; /* null for all */
    struct region *region;
    bool is_out_of_memory;
};

static void close_plugin(const struct plugin *plugin) {
    if (plugin->table && plugin->table->close)
        plugin->table->close(plugin->table);
    if (plugin->library)
        dlclose(plugin->library);
}

/* Takes over `plugin`, and keeps it open only if `outcome` is no failure. */
static void record(struct search *search, struct plugin plugin, const char *name, const char *path,
                   const tare_error *outcome) {
    struct plugins *plugins = search->plugins;
    const char *reason = outcome->status ? outcome->message
                         : plugin.table  ? plugin.table->notes
                                         : NULL;
    tare_plugin_info info = {sizeof info, outcome->status, region_string(search->region, name),
                             region_string(search->region, path),
                             region_string(search->region, reason ? reason : "")};
    bool has_room = outcome->status != TARE_ERROR_MEMORY && info.name && info.path && info.reason &&
                    memory_reserve(search->host->allocator, &plugins->items, plugins->count + 1,
                                   sizeof *plugins->items);
    if (outcome->status || !has_room) {
        close_plugin(&plugin);
        plugin = (struct plugin){0};
    }
    plugin.info = info;
    if (has_room)
        plugins->items[plugins->count++] = plugin;
    else
        search->is_out_of_memory = true;
}

/* It becomes an item of lists, a key in JSON and a part of a file's name. */
static bool is_sound_name(const char *name) {
    return name && *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")];
}

static bool is_sound_device(const tare_plugin *table, const tare_device *device) {
    if (!device || device->struct_size < END_OF(tare_device, identity) ||
        !is_sound_name(device->name) || !device->description || !device->buffer_types)
        return false;
    bool is_reachable = false;
    for (uint32_t i = 0; i < device->buffer_type_count; i++) {
        const tare_buffer_type *type = device->buffer_types[i];
        if (!type || type->struct_size < END_OF(tare_buffer_type, slack_bytes) ||
            __builtin_popcount(type->alignment) != 1 || type->alignment > 4096)
            return false;
        if (!(type->flags & TARE_BUFFER_HOST) &&
            !(table->buffer_create && table->buffer_destroy && table->copy))
            return false;
        is_reachable |= (type->flags & (TARE_BUFFER_HOST | TARE_BUFFER_MAPPED)) != 0;
    }
    return is_reachable;
}

static tare_status check_unused(const struct plugins *plugins, const char *name,
                                tare_error *error) {
    for (uint32_t i = 0; i < plugins->count; i++) {
        const struct plugin *other = &plugins->items[i];
        if (other->table && strcmp(other->table->name, name) == 0)
            return fail(error, TARE_ERROR_STATE, "%s comes first",
                        other->library ? other->info.path : "a linked plugin of that name");
    }
    return TARE_OK;
}

static tare_status enter(struct search *search, tare_plugin_entry entry, struct plugin *plugin,
                         tare_error *error) {
    const tare_host *host = search->host;
    const tare_plugin *table = NULL;
    tare_error refusal = {.message = "it gave no reason"};
    tare_status status = entry(host, &table, &refusal);
    if (status)
        return fail(error, status, "%s", refusal.message);
    /* Nothing past the version can be trusted until that is known, not even `close`. */
    if (!table || table->struct_size < END_OF(tare_plugin, customs))
        return fail(error, TARE_ERROR_UNSUPPORTED, "its table is missing or too short");
    if (table->version < host->min_version || table->version > host->max_version)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "it has plugin version %u, and this runtime drives %u to %u", table->version,
                    host->min_version, host->max_version);
    plugin->table = table;
    if (!table->name || !table->devices || !table->offer || !table->prepare || !table->discard ||
        !table->launch || (table->layout && !table->exchange) ||
        (table->price && !(table->compile && table->unload)))
        return fail(error, TARE_ERROR_UNSUPPORTED, "its table lacks a required entry");
    for (uint32_t i = 0; i < table->device_count; i++)
        if (!is_sound_device(table, table->devices[i]))
            return fail(error, TARE_ERROR_UNSUPPORTED, "its device %u is malformed", i);
    return check_unused(search->plugins, table->name, error);
}

static tare_status load(struct search *search, const char *name, const char *path,
                        struct plugin *plugin, tare_error *error) {
    if (search->allowed && !list_has(search->allowed, name))
        return fail(error, TARE_ERROR_STATE, "the application does not list it");
    tare_status status = check_unused(search->plugins, name, error);
    if (status)
        return status;
    plugin->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin->library)
        return fail(error, TARE_ERROR_FILE, "%s", dlerror());
    struct stat file;
    if (stat(path, &file) == 0)
        plugin->build = (uint64_t)file.st_mtime << 32 ^ (uint64_t)file.st_size;
    tare_plugin_entry entry = (tare_plugin_entry)dlsym(plugin->library, "tare_plugin_open");
    if (!entry)
        return fail(error, TARE_ERROR_FORMAT, "it does not export tare_plugin_open");
    return enter(search, entry, plugin, error);
}

static void try_file(struct search *search, const char *folder, const char *file) {
    char name[NAME_MAX + 1], path[PATH_MAX + NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(file) - strlen(FILE_PREFIX FILE_SUFFIX)),
             file + strlen(FILE_PREFIX));
    snprintf(path, sizeof path, "%s/%s", folder, file);
    struct plugin plugin = {0};
    tare_error outcome = {0};
    load(search, name, path, &plugin, &outcome);
    record(search, plugin, name, path, &outcome);
}

static int is_plugin_file(const struct dirent *entry) {
    return fnmatch(FILE_PREFIX "?*" FILE_SUFFIX, entry->d_name, 0) == 0;
}

static void try_folder(struct search *search, const char *folder) {
    struct dirent **files = NULL;
    /* A relative path would load code from wherever the program happens to run. */
    int count = folder[0] == '/' ? scandir(folder, &files, is_plugin_file, versionsort) : 0;
    if (count <= 0) {
        tare_error outcome;
        error_set(&outcome, count < 0 && errno == ENOMEM ? TARE_ERROR_MEMORY : TARE_ERROR_FILE,
                  "%s",
                  count < 0          ? strerror(errno)
                  : folder[0] == '/' ? "it holds no " FILE_PREFIX "*" FILE_SUFFIX
                                     : "it is not an absolute path");
        record(search, (struct plugin){0}, "", folder, &outcome);
    }
    for (int i = 0; i < count; i++) {
        try_file(search, folder, files[i]->d_name);
        free(files[i]);
    }
    free(files);
}

static void try_folders(struct search *search, const char *list) {
    for (struct list_item item; list_next(&list, ':', &item);) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", item.length, item.text);
        try_folder(search, folder);
    }
}

static void try_own_folder(struct search *search) {
    static const char landmark[] = "tare";
    Dl_info self;
    char folder[PATH_MAX + sizeof landmark];
    if (!dladdr(landmark, &self) || !realpath(self.dli_fname, folder))
        return;
    memcpy(strrchr(folder, '/') + 1, landmark, sizeof landmark);
    try_folder(search, folder);
}

tare_status plugins_open(struct plugins *plugins, const tare_host *host,
                         const tare_runtime_options *options, struct region *region,
                         tare_error *error) {
    struct search search = {plugins, host, options->plugins, region, false};
    for (const tare_plugin_entry *entry = options->linked_plugins; entry && *entry; entry++) {
        struct plugin plugin = {0};
        tare_error outcome = {0};
        enter(&search, *entry, &plugin, &outcome);
        const char *name = plugin.table && plugin.table->name ? plugin.table->name : "";
        record(&search, plugin, name, "", &outcome);
    }
    try_folders(&search, options->plugin_path);
    try_folders(&search, host->environment(host->context, "TARE_PLUGIN_PATH"));
    try_own_folder(&search);
    return search.is_out_of_memory ? fail_memory(error, "opening plugins") : TARE_OK;
}

void plugins_close(struct plugins *plugins) {
    while (plugins->count)
        close_plugin(&plugins->items[--plugins->count]);
    memory_free(plugins->items);
}

void plugins_explain(const struct plugins *plugins, tare_error *error) {
    for (uint32_t i = 0; error && i < plugins->count; i++) {
        const tare_plugin_info *info = &plugins->items[i].info;
        if (!info->status)
            continue;
        tare_error before = *error;
        error_set(error, before.status, "%s; tried %s: %s", before.message,
                  *info->path ? info->path : "a linked plugin", info->reason);
    }
}
