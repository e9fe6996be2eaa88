#include "node/fingerprint.h"

#include "base/file.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

/* The release whose job files and API muster follows: jobs constrain on it. */
#define NOMAD_VERSION "1.6.3"
#define MEGABYTE ((int64_t)1 << 20)

enum {
    SYSTEM_FILE_MAX_BYTES = 16 << 20,
    ASSUMED_CPU_MHZ = 1000 /* As Nomad assumes where the kernel does not say. */
};

char *fingerprint_read(const char *path)
{
    struct buf text = {0};
    struct error ignored;
    file_read(path, SYSTEM_FILE_MAX_BYTES, &text, &ignored);
    return buf_take(&text);
}

void fingerprint_read_lines(const char *path, struct strlist *lines)
{
    AUTO(free_text) char *text = fingerprint_read(path);
    strlist_split(lines, text, '\n');
}

char *fingerprint_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n'), line = line ? line + 1 : NULL) {
        const char *rest = text_after(line, key);
        if (!rest)
            continue;
        rest += strspn(rest, " \t");
        if (*rest != ':' && *rest != '=')
            continue;
        rest += 1 + strspn(rest + 1, " \t\"");
        return mem_dup(rest, strcspn(rest, "\"\n"));
    }
    return NULL;
}

static void set_number(struct node *node, const char *attribute, int64_t value)
{
    strmap_setf(&node->attributes, attribute, "%" PRId64, value);
}

static const char *go_architecture(const char *machine)
{
    static const char *const names[][2] = {{"x86_64", "amd64"}, {"aarch64", "arm64"}, {"i686", "386"},
                                           {"i386", "386"},     {"armv6l", "arm"},    {"armv7l", "arm"}};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(machine, names[i][0]))
            return names[i][1];
    return machine;
}

static void add_system(struct node *node)
{
    struct strmap *attributes = &node->attributes;
    struct utsname system;
    uname(&system);
    strmap_set(attributes, "kernel.name", "linux");
    strmap_set(attributes, "kernel.version", system.release);
    strmap_set(attributes, "kernel.arch", system.machine);
    strmap_set(attributes, "cpu.arch", go_architecture(system.machine));
    strmap_set(attributes, "unique.hostname", system.nodename);
    if (text_is_empty(node->name))
        text_set(&node->name, system.nodename);

    AUTO(free_text) char *release = fingerprint_read("/etc/os-release");
    AUTO(free_text) char *name = fingerprint_field(release, "ID");
    AUTO(free_text)
    char *version = text_equal(name, "debian") ? fingerprint_read("/etc/debian_version")
                                               : fingerprint_field(release, "VERSION_ID");
    strmap_set(attributes, "os.name", text_or(name, "linux"));
    strmap_set(attributes, "os.version", version ? text_trim(version) : "");
    strmap_set(
        attributes, "os.signals",
        "SIGABRT,SIGALRM,SIGBUS,SIGCONT,SIGFPE,SIGHUP,SIGILL,SIGINT,SIGIO,SIGIOT,SIGKILL,SIGPIPE,SIGPROF,"
        "SIGQUIT,SIGSEGV,SIGSTOP,SIGSYS,SIGTERM,SIGTRAP,SIGTSTP,SIGTTIN,SIGTTOU,SIGUSR1,SIGUSR2,SIGWINCH,"
        "SIGXCPU,SIGXFSZ");

    strmap_set(attributes, "muster.version", MUSTER_VERSION);
    strmap_set(attributes, "nomad.version", NOMAD_VERSION);
    strmap_set(attributes, "nomad.service_discovery", "true");
    strmap_set(attributes, "nomad.advertise.address", text_or_empty(node->http_address));
}

static int64_t cpu_mhz(const char *cpuinfo)
{
    AUTO(free_text) char *khz = fingerprint_read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
    AUTO(free_text) char *mhz = fingerprint_field(cpuinfo, "cpu MHz");
    double value;
    if (text_to_float(text_trim(khz), &value) && value >= 1000)
        return (int64_t)(value / 1000);
    if (mhz && text_to_float(mhz, &value) && value >= 1)
        return (int64_t)value;
    return ASSUMED_CPU_MHZ;
}

static void add_cpu(struct node *node, const struct node_config *config)
{
    struct node_cpu *cpu = &node->resources.cpu;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        for (size_t core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &allowed))
                vec_push(&cpu->reservable_cores, (int64_t)core);
    cpu->total_cores = cpu->reservable_cores.len ? (int64_t)cpu->reservable_cores.len : get_nprocs();

    AUTO(free_text) char *cpuinfo = fingerprint_read("/proc/cpuinfo");
    AUTO(free_text) char *model = fingerprint_field(cpuinfo, "model name");
    int64_t mhz = cpu_mhz(cpuinfo);
    cpu->shares = config->cpu_total_compute ? config->cpu_total_compute : mhz * cpu->total_cores;
    if (model)
        strmap_set(&node->attributes, "cpu.modelname", model);
    set_number(node, "cpu.frequency", mhz);
    set_number(node, "cpu.numcores", cpu->total_cores);
    set_number(node, "cpu.reservablecores", (int64_t)cpu->reservable_cores.len);
    set_number(node, "cpu.totalcompute", cpu->shares);
}

static int64_t configured_or(int64_t configured_mb, uint64_t measured_bytes)
{
    return configured_mb ? MIN(configured_mb, INT64_MAX / MEGABYTE) * MEGABYTE : (int64_t)measured_bytes;
}

/* What is mounted nearest above `path`. Nomad's command finds the disk's usage by this name. */
static void add_volume(struct node *node, const char *path)
{
    AUTO(strlist_clear) struct strlist lines = {0};
    fingerprint_read_lines("/proc/self/mounts", &lines);
    size_t longest = 0;
    vec_each (line, &lines) {
        AUTO(strlist_clear) struct strlist words = {0};
        strlist_split(&words, *line, ' ');
        size_t len = words.len < 2 ? 0 : strlen(words.items[1]);
        if (len == 0 || len < longest || !text_starts_with(path, words.items[1]) ||
            (len > 1 && path[len] != '/' && path[len] != '\0'))
            continue;
        longest = len;
        strmap_set(&node->attributes, "unique.storage.volume", words.items[0]);
    }
}

static void offer_disk(struct node *node, int64_t free_bytes)
{
    node->resources.disk.mb = free_bytes / MEGABYTE;
    set_number(node, "unique.storage.bytesfree", free_bytes);
}

static int add_memory_and_disk(struct node *node, const struct node_config *config, const char *alloc_dir,
                               struct error *err)
{
    struct sysinfo system;
    struct statvfs disk;
    if (sysinfo(&system) < 0 || statvfs(alloc_dir, &disk) < 0)
        return error_errno(err, "measure memory, and the disk of \"%s\"", alloc_dir);

    int64_t memory = configured_or(config->memory_total_mb, (uint64_t)system.totalram * system.mem_unit);
    node->resources.memory.mb = memory / MEGABYTE;
    set_number(node, "memory.totalbytes", memory);
    add_volume(node, alloc_dir);
    offer_disk(node, configured_or(config->disk_free_mb, disk.f_bavail * disk.f_frsize));
    set_number(node, "unique.storage.bytestotal",
               configured_or(config->disk_total_mb, disk.f_blocks * disk.f_frsize));
    return 0;
}

bool fingerprint_freed_disk(struct node *node, const struct node_config *config, const char *alloc_dir)
{
    int64_t total, offered = node->resources.disk.mb * MEGABYTE;
    struct statvfs disk;
    if (config->disk_free_mb > 0 ||
        !text_to_int(text_or_empty(strmap_get(&node->attributes, "unique.storage.bytestotal")), &total) ||
        offered > total / 10 || statvfs(alloc_dir, &disk) < 0)
        return false;
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    if (free_bytes <= 2 * offered + MEGABYTE)
        return false;
    offer_disk(node, free_bytes);
    return true;
}

static void add_reserved(struct node *node, const struct reserved_config *config)
{
    struct node_reserved *reserved = &node->reserved;
    reserved->cpu.shares = config->cpu;
    reserved->memory.mb = config->memory_mb;
    reserved->disk.mb = config->disk_mb;
    reserved->networks.host_ports = text_dup(config->ports);
    core_list_parse(config->cores, &reserved->cpu.cores);
}

static int add_volumes(struct node *node, const struct node_config *config, struct error *err)
{
    vec_each (volume, &config->host_volumes) {
        struct stat status;
        if (stat(volume->path, &status) < 0)
            return error_errno(err, "client: host_volume \"%s\": \"%s\"", volume->name, volume->path);
        struct node_host_volume *offered = map_put(&node->host_volumes, volume->name);
        text_set(&offered->name, volume->name);
        text_set(&offered->path, volume->path);
        offered->read_only = volume->read_only;
    }
    return 0;
}

int fingerprint_machine(struct node *node, const struct node_config *config, const char *alloc_dir,
                        struct error *err)
{
    text_set(&node->node_class, config->node_class);
    text_set(&node->node_pool, config->node_pool);
    strmap_set_all(&node->meta, &config->meta);
    node->resources.min_dynamic_port = config->min_dynamic_port;
    node->resources.max_dynamic_port = config->max_dynamic_port;
    add_system(node);
    add_cpu(node, config);
    add_reserved(node, &config->reserved);
    if (add_memory_and_disk(node, config, alloc_dir, err) < 0 || add_volumes(node, config, err) < 0)
        return -1;
    return fingerprint_networks(node, config, err);
}
