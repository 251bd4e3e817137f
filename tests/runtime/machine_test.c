/* Default budgets and thread counts, from kernel files laid out as containers show them. */
#include "runtime/devices/machine.h"
#include "tests/runtime/harness.h"

#include <sched.h>
#include <sys/resource.h>

static void put(const char *name, const char *text) {
    test_file(name, text, strlen(text));
}

static void begin(void) {
    put("proc/meminfo", "MemTotal:       16000000 kB\nMemFree:          100000 kB\n"
                        "MemAvailable:    8000000 kB\n");
}

#define KERNEL (&(struct kernel){.root = test_folder()})

TestSuite(machine, .init = begin, .fini = end_test);

static void expect_memory(uint64_t bytes, const char *source) {
    struct available_memory available;
    machine_available_memory(KERNEL, 0, &available);
    cr_assert_eq(available.bytes, bytes, "%lu from %s", (unsigned long)available.bytes,
                 available.source);
    cr_assert_str_eq(available.source, source);
}

static void mount_version_2(void) {
    put("proc/self/cgroup", "0::/pods/one\n");
    put("proc/self/mountinfo", "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n");
    put("sys/fs/cgroup/pods/one/memory.max", "max\n");
    put("sys/fs/cgroup/pods/one/memory.current", "1000\n");
}

/* Beside a unified hierarchy that has no controllers. */
static void mount_version_1(void) {
    put("proc/self/cgroup", "0::/\n5:cpuset:/\n4:memory:/pods/one\n3:cpu,cpuacct:/pods/one\n");
    put("proc/self/mountinfo", "31 24 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                               "32 24 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
                               "33 24 0:29 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                               "34 24 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
    put("sys/fs/cgroup/memory/pods/one/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/pods/one/memory.usage_in_bytes", "1000\n");
}

Test(machine, without_limits_takes_available_memory) {
    expect_memory(8000000 * UINT64_C(1024), "available memory");
    mount_version_1();
    expect_memory(8000000 * UINT64_C(1024), "available memory");
    mount_version_2();
    expect_memory(8000000 * UINT64_C(1024), "available memory");
}

Test(machine, honours_version_2_on_the_leaf_or_a_parent) {
    mount_version_2();
    put("sys/fs/cgroup/pods/memory.max", "900000\n");
    put("sys/fs/cgroup/pods/memory.current", "300000\n");
    expect_memory(600000, "cgroup /pods");
    put("sys/fs/cgroup/pods/one/memory.max", "500000\n");
    expect_memory(499000, "cgroup /pods/one");
    put("sys/fs/cgroup/pods/one/memory.high", "400000\n");
    expect_memory(399000, "cgroup /pods/one");
}

Test(machine, honours_version_1_on_the_leaf_or_a_parent) {
    mount_version_1();
    put("sys/fs/cgroup/memory/pods/memory.limit_in_bytes", "900000\n");
    put("sys/fs/cgroup/memory/pods/memory.usage_in_bytes", "300000\n");
    put("sys/fs/cgroup/memory/pods/one/memory.stat", "hierarchical_memory_limit 900000\n");
    expect_memory(600000, "cgroup /pods");
    put("sys/fs/cgroup/memory/pods/one/memory.limit_in_bytes", "500000\n");
    expect_memory(499000, "cgroup /pods/one");
}

Test(machine, sees_through_a_mount_of_the_leaf_alone) {
    put("proc/self/cgroup", "4:memory:/my pods/one\n");
    put("proc/self/mountinfo",
        "34 24 0:30 /my\\040pods/one /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700000\n");
    expect_memory(700000, "cgroup /");
    put("sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 200000\n");
    expect_memory(200000, "a cgroup above /");
}

Test(machine, counts_page_cache_as_available_but_not_tmpfs) {
    mount_version_2();
    put("sys/fs/cgroup/pods/one/memory.max", "1000000\n");
    put("sys/fs/cgroup/pods/one/memory.current", "999000\n");
    put("sys/fs/cgroup/pods/one/memory.stat",
        "anon 99000\nfile 900000\nshmem 100000\ninactive_file 500000\nactive_file 300000\n");
    expect_memory(801000, "cgroup /pods/one");
    mount_version_1();
    put("sys/fs/cgroup/memory/pods/one/memory.limit_in_bytes", "1000000\n");
    put("sys/fs/cgroup/memory/pods/one/memory.usage_in_bytes", "999000\n");
    put("sys/fs/cgroup/memory/pods/one/memory.stat",
        "cache 900000\nactive_file 1\ntotal_inactive_file 400000\ntotal_active_file 300000\n");
    expect_memory(701000, "cgroup /pods/one");
}

Test(machine, honours_the_address_space_limit) {
    /* So high that sanitizers still have room, with nearly all of it shown as used. */
    const uint64_t limit = UINT64_C(1) << 50;
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}), 0);
    put("proc/self/status", test_text("VmPeak:\t1 kB\nVmSize:\t %lu kB\n", (limit >> 10) - 500));
    expect_memory(500 * 1024, "address-space limit (ulimit -v)");
}

Test(machine, threads_follow_affinity_siblings_and_quota) {
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    cr_assert_eq(machine_core_count(KERNEL), (uint32_t)CPU_COUNT(&allowed));

    mount_version_2();
    put("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/pods/cpu.max", "150000 100000\n");
    cr_assert_eq(machine_core_count(KERNEL), min_u64(2, CPU_COUNT(&allowed)));
    put("sys/fs/cgroup/pods/cpu.max", "50000 100000\n");
    cr_assert_eq(machine_core_count(KERNEL), 1);

    mount_version_1();
    put("sys/fs/cgroup/cpu/pods/one/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/pods/one/cpu.cfs_quota_us", "100000\n");
    cr_assert_eq(machine_core_count(KERNEL), 1);
    put("sys/fs/cgroup/cpu/pods/one/cpu.cfs_quota_us", "-1\n");
    cr_assert_eq(machine_core_count(KERNEL), (uint32_t)CPU_COUNT(&allowed));

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            put(test_text("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu),
                "0-1023\n");
    cr_assert_eq(machine_core_count(KERNEL), 1);
}
