#include "runtime/devices/machine.h"

#include "runtime/devices/cgroup.h"
#include "support/numbers.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define UNLIMITED UINT64_MAX

uint64_t machine_page_bytes(void) {
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

void machine_processor(char *text, int text_bytes) {
    struct kernel kernel = {.root = ""};
    if (!kernel_line(&kernel, "", "proc/cpuinfo", "model name", text, text_bytes) &&
        !kernel_line(&kernel, "", "proc/cpuinfo", "CPU part", text, text_bytes))
        *text = '\0';
}

double machine_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void lower(struct available_memory *available, uint64_t limit, uint64_t used,
                  const char *source, const char *detail) {
    uint64_t bytes = limit - min_u64(used, limit);
    if (limit == UNLIMITED || bytes >= available->bytes)
        return;
    available->bytes = bytes;
    snprintf(available->source, sizeof available->source, "%.40s%.200s", source, detail);
}

static void lower_to_cgroup(struct available_memory *available, struct kernel *kernel,
                            const struct cgroup *group) {
    static const struct {
        const char *limits[2], *usage, *cache[2];
    } versions[] = {
        {{"memory.limit_in_bytes"},
         "memory.usage_in_bytes",
         {"total_active_file ", "total_inactive_file "}},
        /* Above memory.high a process is not killed, but throttled until it might as well be. */
        {{"memory.max", "memory.high"}, "memory.current", {"active_file ", "inactive_file "}},
    };
    const char *folder = group->folder;
    const int v = group->version - 1;
    uint64_t limit = UNLIMITED;
    for (int i = 0; i < 2 && versions[v].limits[i]; i++)
        limit =
            min_u64(limit, kernel_number(kernel, folder, versions[v].limits[i], "", 0, UNLIMITED));
    /* The two lists of file pages leave out tmpfs, which cannot be dropped. */
    uint64_t used = kernel_number(kernel, folder, versions[v].usage, "", 0, 0);
    for (int i = 0; i < 2; i++)
        used -=
            min_u64(used, kernel_number(kernel, folder, "memory.stat", versions[v].cache[i], 0, 0));
    const char *name = folder + group->mount_length;
    lower(available, limit, used, "cgroup ", *name ? name : "/");
    /* Version 1 also tells of ancestors that a container cannot see. */
    limit =
        kernel_number(kernel, folder, "memory.stat", "hierarchical_memory_limit ", 0, UNLIMITED);
    lower(available, limit, used, "a cgroup above ", *name ? name : "/");
}

static void lower_to_limit(struct available_memory *available, struct kernel *kernel, int resource,
                           const char *usage_key, uint64_t extra_bytes, const char *source) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    uint64_t used = kernel_number(kernel, "", "proc/self/status", usage_key, 0, 0) * 1024;
    lower(available, limit.rlim_cur, used + extra_bytes, source, "");
}

void machine_available_memory(struct kernel *kernel, uint64_t unused_address_bytes,
                              struct available_memory *available) {
    *available = (struct available_memory){.bytes = UNLIMITED};
    uint64_t kibibytes = kernel_number(kernel, "", "proc/meminfo", "MemAvailable:", 0, UNLIMITED);
    if (kibibytes == UNLIMITED)
        lower(available, sysconf(_SC_PHYS_PAGES) * machine_page_bytes(), 0, "installed memory", "");
    else
        lower(available, kibibytes * 1024, 0, "available memory", "");

    struct cgroup group;
    for (bool more = cgroup_find(kernel, "memory", &group); more; more = cgroup_ascend(&group))
        lower_to_cgroup(available, kernel, &group);
    lower_to_limit(available, kernel, RLIMIT_AS, "VmSize:", unused_address_bytes,
                   "address-space limit (ulimit -v)");
    lower_to_limit(available, kernel, RLIMIT_DATA, "VmData:", unused_address_bytes,
                   "data limit (ulimit -d)");
}

/* Two threads on one core share its vector units, and only slow each other's tiles. */
static uint64_t count_physical_cores(struct kernel *kernel) {
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        char file[96];
        snprintf(file, sizeof file, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 cpu);
        CPU_SET(kernel_number(kernel, "", file, "", 0, cpu), &cores);
    }
    return CPU_COUNT(&cores);
}

static uint64_t quota_cores(struct kernel *kernel, const struct cgroup *group) {
    bool is_first = group->version == 1;
    uint64_t quota =
        kernel_number(kernel, group->folder, is_first ? "cpu.cfs_quota_us" : "cpu.max", "", 0, 0);
    uint64_t period = kernel_number(
        kernel, group->folder, is_first ? "cpu.cfs_period_us" : "cpu.max", "", is_first ? 0 : 1, 0);
    return quota && period ? divide_up(quota, period) : UNLIMITED;
}

uint32_t machine_core_count(struct kernel *kernel) {
    uint64_t count = count_physical_cores(kernel);
    struct cgroup group;
    for (bool more = cgroup_find(kernel, "cpu", &group); more; more = cgroup_ascend(&group))
        count = min_u64(count, quota_cores(kernel, &group));
    return (uint32_t)max_u64(count, 1);
}
