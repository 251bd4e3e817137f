/* Linux control groups, in both versions. */
#ifndef TARE_DEVICES_CGROUP_H
#define TARE_DEVICES_CGROUP_H

#include "runtime/devices/kernel.h"

#include <limits.h>

struct cgroup {
    int version;
    char folder[PATH_MAX]; /* below the kernel's root */
    size_t mount_length;   /* of the part of `folder` above which nothing is visible */
};

/* Finds the process's group for a controller, such as "memory". */
bool cgroup_find(struct kernel *kernel, const char *controller, struct cgroup *group);
/* Moves to the parent; false at the top. */
bool cgroup_ascend(struct cgroup *group);

#endif
