/* How busy the machine is, in the shape of Nomad's /v1/client/stats. Measured only when asked for. */
#pragma once

#include "base/fields.h"

struct core_usage {
    char *name;
    double user, system, idle, total; /* Percentages. */
    double mhz;
    double megacycles; /* Of work, since the machine started. */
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

struct core_ticks {
    unsigned long number;
    uint64_t user, system, idle, all;
};

struct all_ticks {
    VEC_OF(struct core_ticks);
};

/* The last reading of the processors. Zeroed, there was none. Release `cores` with vec_clear. */
struct core_history {
    struct all_ticks cores;
    nanos read_at;
};

/* The same, over the time since the last reading if there was one, and it becomes that. */
void host_usage_measure_since(struct core_history *history, const char *alloc_dir, double mhz_per_core,
                              struct host_usage *out);
