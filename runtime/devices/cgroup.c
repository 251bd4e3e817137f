#include "runtime/devices/cgroup.h"

#include "runtime/devices/lists.h"

#include <string.h>

enum { LINE_BYTES = 2 * PATH_MAX };

/* Lines are "id:controllers:path". Version 2 lists no controller, and has those that 1 lacks. */
static int read_membership(struct kernel *kernel, const char *controller, char path[PATH_MAX]) {
    FILE *stream = kernel_open(kernel, "", "proc/self/cgroup");
    if (!stream)
        return 0;
    int version = 0;
    char line[LINE_BYTES];
    while (version != 1 && fgets(line, sizeof line, stream)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !list_has(controllers, controller)))
            continue;
        version = *controllers ? 1 : 2;
        snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(stream);
    return version;
}

/* The kernel writes spaces and backslashes in mounted paths as \ooo. */
static void unescape(char *text) {
    for (const char *from = text;; text++) {
        bool is_escape = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *text =
            (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        if (!*text)
            return;
        from += is_escape ? 4 : 1;
    }
}

/* A line is "id parent device subtree mount-point options... - type source controllers". */
static bool read_mount(char *line, const char *controller, const char *path, struct cgroup *group) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!tail || strcmp(type, group->version == 1 ? "cgroup" : "cgroup2") != 0 ||
        (group->version == 1 && !list_has(strsep(&tail, "\n"), controller)))
        return false;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    char *subtree = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!mount_point)
        return false;
    unescape(subtree);
    unescape(mount_point);

    /* A container mounts only its own subtree. */
    size_t hidden = strcmp(subtree, "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(path, subtree, hidden) != 0 || (path[hidden] && path[hidden] != '/'))
        return false;
    const char *visible = strcmp(path + hidden, "/") == 0 ? "" : path + hidden;
    group->mount_length = strlen(mount_point);
    return snprintf(group->folder, PATH_MAX, "%s%s", mount_point, visible) < PATH_MAX;
}

bool cgroup_find(struct kernel *kernel, const char *controller, struct cgroup *group) {
    char path[PATH_MAX];
    group->version = read_membership(kernel, controller, path);
    FILE *stream = group->version ? kernel_open(kernel, "", "proc/self/mountinfo") : NULL;
    if (!stream)
        return false;
    bool found = false;
    char line[LINE_BYTES];
    while (!found && fgets(line, sizeof line, stream))
        found = read_mount(line, controller, path, group);
    fclose(stream);
    return found;
}

bool cgroup_ascend(struct cgroup *group) {
    char *slash = strrchr(group->folder + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}
