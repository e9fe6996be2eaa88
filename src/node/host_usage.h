/* How busy the machine is, in the shape of Nomad's /v1/client/stats. Measured only when asked for. */
#pragma once

#include "base/fields.h"

struct core_usage {
    char *name;
    double user, system, idle, total; /* Percentages. */
    double mhz;
};

struct disk_usage {
    char *device, *mount_point;
    uint64_t size, used, available;
    double used_percent, inodes_used_percent;
};

struct host_usage {
    struct memory_usage {
        uint64_t total, available, used, free;
    } memory;
    VEC(struct core_usage) cores;
    VEC(struct disk_usage) disks;
    struct disk_usage alloc_dir;
    uint64_t uptime; /* Seconds. */
    int64_t timestamp;
    double mhz_used;
};

extern const struct type type_host_usage;

/* It blocks for a tenth of a second, over which it watches the processors. */
void host_usage_measure(const char *alloc_dir, double mhz_per_core, struct host_usage *out);
