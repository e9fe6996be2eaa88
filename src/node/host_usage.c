#include "node/host_usage.h"

#include "base/clock.h"
#include "node/fingerprint.h"

#include <ctype.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#define WATCHING_TIME (100 * MILLISECOND)

#define AT(member) offsetof(struct core_usage, member)
static const struct field core_fields[] = {
    {"CPU", NULL, &type_string, AT(name)},      {"User", NULL, &type_float, AT(user)},
    {"System", NULL, &type_float, AT(system)},  {"Idle", NULL, &type_float, AT(idle)},
    {"Total", NULL, &type_float, AT(total)},    {"TotalPercent", NULL, &type_float, AT(total)},
    {"TotalTicks", NULL, &type_float, AT(mhz)}, {0},
};
#undef AT
static const struct type type_core = STRUCT_TYPE(struct core_usage, core_fields);

#define AT(member) offsetof(struct disk_usage, member)
static const struct field disk_fields[] = {
    {"Device", NULL, &type_string, AT(device)},
    {"Mountpoint", NULL, &type_string, AT(mount_point)},
    {"Size", NULL, &type_uint, AT(size)},
    {"Used", NULL, &type_uint, AT(used)},
    {"Available", NULL, &type_uint, AT(available)},
    {"UsedPercent", NULL, &type_float, AT(used_percent)},
    {"InodesUsedPercent", NULL, &type_float, AT(inodes_used_percent)},
    {0},
};
#undef AT
static const struct type type_disk = STRUCT_TYPE(struct disk_usage, disk_fields);

#define AT(member) offsetof(struct memory_usage, member)
static const struct field memory_fields[] = {
    {"Total", NULL, &type_uint, AT(total)},
    {"Available", NULL, &type_uint, AT(available)},
    {"Used", NULL, &type_uint, AT(used)},
    {"Free", NULL, &type_uint, AT(free)},
    {0},
};
#undef AT
static const struct type type_memory = STRUCT_TYPE(struct memory_usage, memory_fields);

#define AT(member) offsetof(struct host_usage, member)
static const struct field host_fields[] = {
    {"Memory", NULL, &type_memory, AT(memory)},
    {"CPU", NULL, LIST_OF(&type_core), AT(cores)},
    {"DiskStats", NULL, LIST_OF(&type_disk), AT(disks)},
    {"AllocDirStats", NULL, &type_disk, AT(alloc_dir)},
    {"Uptime", NULL, &type_uint, AT(uptime)},
    {"Timestamp", NULL, &type_int, AT(timestamp)},
    {"CPUTicksConsumed", NULL, &type_float, AT(mhz_used)},
    {0},
};
#undef AT
const struct type type_host_usage = STRUCT_TYPE(struct host_usage, host_fields);

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void read_ticks(struct all_ticks *out)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        WAITING,
        INTERRUPT,
        SOFT_INTERRUPT,
        STOLEN,
        COLUMNS
    };
    AUTO(strlist_clear) struct strlist lines = {0};
    fingerprint_read_lines("/proc/stat", &lines);
    vec_each (line, &lines) {
        char *at = (char *)text_after(*line, "cpu");
        if (!at || !isdigit((unsigned char)*at))
            continue;
        struct core_ticks ticks = {.number = strtoul(at, &at, 10)};
        uint64_t columns[COLUMNS];
        for (size_t i = 0; i < COLUMNS; i++)
            ticks.all += columns[i] = strtoull(at, &at, 10);
        ticks.user = columns[USER] + columns[NICE];
        ticks.system = columns[SYSTEM];
        ticks.idle = columns[IDLE];
        vec_push(out, ticks);
    }
}

static void measure_cores(struct core_history *history, double mhz_per_core, struct host_usage *out)
{
    if (!history->read_at) {
        read_ticks(&history->cores);
        history->read_at = clock_monotonic();
    }
    nanos pause = history->read_at + WATCHING_TIME - clock_monotonic();
    if (pause > 0)
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    AUTO(free_vec) struct all_ticks before = history->cores;
    struct all_ticks after = {0};
    read_ticks(&after);
    *history = (struct core_history){after, clock_monotonic()};
    for (size_t i = 0; i < MIN(before.len, after.len); i++) {
        const struct core_ticks *was = &before.items[i], *is = &after.items[i];
        uint64_t all = is->all - was->all, idle = MIN(is->idle - was->idle, all);
        struct core_usage core = {text_format("cpu%lu", is->number), percent(is->user - was->user, all),
                                  percent(is->system - was->system, all), percent(idle, all),
                                  percent(all - idle, all)};
        core.mhz = core.total / 100 * mhz_per_core;
        core.megacycles = (double)(is->all - is->idle) / (double)sysconf(_SC_CLK_TCK) * mhz_per_core;
        out->mhz_used += core.mhz;
        vec_push(&out->cores, core);
    }
}

static uint64_t memory_bytes(const char *meminfo, const char *key)
{
    AUTO(free_text) char *kilobytes = fingerprint_field(meminfo, key);
    return strtoull(text_or_empty(kilobytes), NULL, 10) * 1024;
}

static struct disk_usage measure_disk(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0)
        return (struct disk_usage){0};
    uint64_t used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize, available = disk.f_bavail * disk.f_frsize;
    return (struct disk_usage){.size = disk.f_blocks * disk.f_frsize,
                               .used = used,
                               .available = available,
                               .used_percent = percent(used, used + available),
                               .inodes_used_percent = percent(disk.f_files - disk.f_ffree, disk.f_files)};
}

/* Each block device once, where it was first mounted. */
static void measure_disks(struct host_usage *out)
{
    AUTO(strlist_clear) struct strlist lines = {0};
    AUTO(strlist_clear) struct strlist seen = {0};
    fingerprint_read_lines("/proc/self/mounts", &lines);
    vec_each (line, &lines) {
        AUTO(strlist_clear) struct strlist words = {0};
        strlist_split(&words, *line, ' ');
        if (words.len < 2 || !text_starts_with(words.items[0], "/dev/") || strlist_has(&seen, words.items[0]))
            continue;
        strlist_add(&seen, words.items[0]);
        struct disk_usage disk = measure_disk(words.items[1]);
        disk.device = text_dup(words.items[0]);
        disk.mount_point = text_dup(words.items[1]);
        vec_push(&out->disks, disk);
    }
}

void host_usage_measure_since(struct core_history *history, const char *alloc_dir, double mhz_per_core,
                              struct host_usage *out)
{
    AUTO(free_text) char *meminfo = fingerprint_read("/proc/meminfo");
    out->memory.total = memory_bytes(meminfo, "MemTotal");
    out->memory.available = memory_bytes(meminfo, "MemAvailable");
    out->memory.free = memory_bytes(meminfo, "MemFree");
    out->memory.used = out->memory.total - out->memory.available;
    measure_cores(history, mhz_per_core, out);
    measure_disks(out);
    out->alloc_dir = measure_disk(alloc_dir);

    struct sysinfo system;
    out->uptime = sysinfo(&system) == 0 ? (uint64_t)system.uptime : 0;
    out->timestamp = clock_wall();
}

void host_usage_measure(const char *alloc_dir, double mhz_per_core, struct host_usage *out)
{
    struct core_history history = {0};
    host_usage_measure_since(&history, alloc_dir, mhz_per_core, out);
    vec_clear(&history.cores);
}
