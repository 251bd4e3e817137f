/* Linux control groups, in both versions. Paths are read below `root`, which is "" outside tests.
 */
#ifndef TARE_DEVICES_CGROUP_H
#define TARE_DEVICES_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cgroup {
    int version;
    char folder[PATH_MAX];
    size_t mount_length; /* of the part of `folder` above which nothing is visible */
};

/* Finds the process's group for a controller, such as "memory". */
bool cgroup_find(const char *root, const char *controller, struct cgroup *group);
/* Moves to the parent; false at the top. */
bool cgroup_ascend(struct cgroup *group);

/* Reads from a file of the kernel's the first line that begins with `key`. */
bool kernel_line(const char *folder, const char *file, const char *key, char *line, int line_bytes);

/* Reads from such a file the number at `index` among those after `key` on its line; the
 * key "" is the first line. Returns `absent` if the file, key or number is not there. */
uint64_t kernel_number(const char *folder, const char *file, const char *key, int index,
                       uint64_t absent);

#endif
