#include "keeper/cgroup.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define UNIFIED "unified"
/* On v2, a cgroup that hands controllers down cannot hold processes itself. Ours move in here. */
#define SUPERVISOR_LEAF "/muster-shared"

enum {
    CGROUP_FILE_MAX_BYTES = 16 << 20,
    SHARES_MIN = 2,
    SHARES_MAX = 262144,
    WEIGHT_MAX = 10000,
};

static char *read_setting(const char *folder, const char *name)
{
    AUTO(buf_clear) struct buf text = {0};
    AUTO(free_text) char *path = text_format("%s/%s", text_or_empty(folder), name);
    if (folder)
        file_read(path, CGROUP_FILE_MAX_BYTES, &text, NULL);
    return buf_take(&text);
}

static int write_setting(const char *folder, const char *name, const char *value, struct error *err)
{
    AUTO(free_text) char *path = text_format("%s/%s", folder, name);
    AUTO(close_fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return error_errno(err, "write \"%s\" to %s", value, path);
    return 0;
}

static int write_number(const char *folder, const char *name, int64_t value, struct error *err)
{
    AUTO(free_text) char *text = text_format("%lld", (long long)value);
    return write_setting(folder, name, text, err);
}

static bool is_unified(void)
{
    struct statfs root;
    return statfs(CGROUP_ROOT, &root) == 0 && root.f_type == CGROUP2_SUPER_MAGIC;
}

/* Our own cgroup in the hierarchy of a controller, which is "" on v2. */
static char *own_cgroup(const char *controller)
{
    AUTO(free_text) char *text = read_setting("/proc/self", "cgroup");
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        AUTO(strlist_clear) struct strlist controllers = {0};
        strlist_split(&controllers, strsep(&line, ":"), ',');
        if (!line || !(*controller ? strlist_has(&controllers, controller) : controllers.len == 0))
            continue;
        if (text_ends_with(line, SUPERVISOR_LEAF))
            *strrchr(line, '/') = '\0';
        return text_dup(text_equal(line, "/") ? "" : line);
    }
    return NULL;
}

static int plan_one(const char *controller, const char *run_key, const char *parent, struct strmap *cgroups,
                    struct error *err)
{
    AUTO(free_text) char *mount_point = text_format(CGROUP_ROOT "%s%s", *controller ? "/" : "", controller);
    AUTO(free_text) char *own = own_cgroup(controller);
    if (!own || access(mount_point, F_OK) < 0)
        return error_set(err, "the cgroup hierarchy %s is not mounted", mount_point);
    AUTO(free_text)
    char *folder = text_is_empty(parent) ? text_format("%s%s", mount_point, own)
                                         : text_format("%s/%s", mount_point, parent + (*parent == '/'));
    /* In a container, the mount may start at our own cgroup. */
    if (text_is_empty(parent) && access(folder, F_OK) < 0)
        text_set(&folder, mount_point);
    strmap_setf(cgroups, text_or(controller, UNIFIED), "%s/muster-%s", folder, run_key);
    return 0;
}

int cgroups_plan(const char *run_key, const struct keeper_limits *limits, struct strmap *cgroups,
                 struct error *err)
{
    if (is_unified())
        return plan_one("", run_key, limits->cgroup_parent, cgroups, err);
    static const char *const controllers[] = {"memory", "cpu", "cpuacct", "pids"};
    for (size_t i = 0; i < ARRAY_LEN(controllers); i++)
        if (plan_one(controllers[i], run_key, limits->cgroup_parent, cgroups, err) < 0)
            return -1;
    return text_is_empty(limits->cores) ? 0
                                        : plan_one("cpuset", run_key, limits->cgroup_parent, cgroups, err);
}

static int move_members_to_leaf(const char *folder, struct error *err)
{
    AUTO(free_text) char *leaf = text_format("%s" SUPERVISOR_LEAF, folder);
    if (directory_make(leaf, 0755, err) < 0)
        return -1;
    AUTO(free_text) char *text = read_setting(folder, "cgroup.procs");
    AUTO(free_vec) struct pids members = {0};
    pids_parse(text, &members);
    vec_each (pid, &members)
        write_number(leaf, "cgroup.procs", *pid, NULL);
    return 0;
}

static int delegate(const char *folder, const char *controllers, struct error *err)
{
    /* A member may fork while the others are being moved. */
    for (int attempt = 0; attempt < 5; attempt++) {
        if (write_setting(folder, "cgroup.subtree_control", controllers, err) == 0)
            return 0;
        if (err->system_code != EBUSY || move_members_to_leaf(folder, err) < 0)
            break;
    }
    return error_wrap(err, "muster's cgroup cannot give tasks limits (under systemd, set Delegate=yes)");
}

static int enter_separate(const char *path, struct error *err)
{
    AUTO(strlist_clear) struct strlist hierarchies = {0};
    if (directory_list(CGROUP_ROOT, &hierarchies, err) < 0)
        return -1;
    bool entered = false;
    vec_each (hierarchy, &hierarchies) {
        AUTO(free_text) char *folder = text_format(CGROUP_ROOT "/%s/%s", *hierarchy, path);
        if (access(folder, F_OK) < 0)
            continue;
        if (write_setting(folder, "cgroup.procs", "0", err) < 0)
            return -1;
        entered = true;
    }
    return entered ? 0 : error_set(err, "no hierarchy in " CGROUP_ROOT " has the cgroup \"%s\"", path);
}

int cgroups_enter(const char *path, struct error *err)
{
    if (!is_unified())
        return enter_separate(path, err);
    AUTO(free_text) char *leaf = text_format(CGROUP_ROOT "/%s" SUPERVISOR_LEAF, path);
    if (mkdir(leaf, 0755) < 0 && errno != EEXIST)
        return error_errno(err, "create %s", leaf);
    return write_setting(leaf, "cgroup.procs", "0", err);
}

static int64_t clamp_shares(int64_t shares)
{
    return MIN(MAX(shares, SHARES_MIN), SHARES_MAX);
}

static int limit_unified(const char *folder, const struct keeper_limits *limits, struct error *err)
{
    AUTO(free_text) char *parent = text_dup(folder);
    bool pinned = !text_is_empty(limits->cores);
    if (delegate(dirname(parent), pinned ? "+cpu +memory +pids +cpuset" : "+cpu +memory +pids", err) < 0)
        return -1;
    /* As runc converts them, so that tasks and containers are weighed alike. */
    int64_t weight =
        1 + (clamp_shares(limits->cpu_shares) - SHARES_MIN) * (WEIGHT_MAX - 1) / (SHARES_MAX - SHARES_MIN);
    int64_t ceiling = MAX(limits->memory_bytes, limits->memory_max_bytes);
    write_number(folder, "memory.swap.max", 0, NULL); /* Absent without swap accounting. */
    if (write_number(folder, "cpu.weight", weight, err) < 0 ||
        (ceiling > 0 && write_number(folder, "memory.max", ceiling, err) < 0) ||
        (ceiling > limits->memory_bytes &&
         write_number(folder, "memory.low", limits->memory_bytes, err) < 0) ||
        (limits->pids > 0 && write_number(folder, "pids.max", limits->pids, err) < 0))
        return -1;
    return pinned ? write_setting(folder, "cpuset.cpus", limits->cores, err) : 0;
}

/* A new v1 cpuset is empty, and admits nobody. */
static void inherit_cpuset(const char *folder, const char *name)
{
    AUTO(free_text) char *own = text_trim(read_setting(folder, name));
    AUTO(free_text) char *copy = text_dup(folder);
    if (*own || !text_starts_with(folder, CGROUP_ROOT "/cpuset/"))
        return;
    const char *parent = dirname(copy);
    inherit_cpuset(parent, name);
    AUTO(free_text) char *inherited = read_setting(parent, name);
    write_setting(folder, name, inherited, NULL);
}

static int limit_separate(const struct strmap *cgroups, const struct keeper_limits *limits, struct error *err)
{
    const char *memory = strmap_get(cgroups, "memory"), *cpuset = strmap_get(cgroups, "cpuset");
    int64_t ceiling = MAX(limits->memory_bytes, limits->memory_max_bytes);
    if (write_number(strmap_get(cgroups, "cpu"), "cpu.shares", clamp_shares(limits->cpu_shares), err) < 0 ||
        (ceiling > 0 && write_number(memory, "memory.limit_in_bytes", ceiling, err) < 0) ||
        (limits->pids > 0 && write_number(strmap_get(cgroups, "pids"), "pids.max", limits->pids, err) < 0))
        return -1;
    /* Each of these is missing from some kernels. */
    write_number(memory, "memory.swappiness", 0, NULL);
    if (ceiling > 0)
        write_number(memory, "memory.memsw.limit_in_bytes", ceiling, NULL);
    if (ceiling > limits->memory_bytes)
        write_number(memory, "memory.soft_limit_in_bytes", limits->memory_bytes, NULL);
    if (!cpuset)
        return 0;
    inherit_cpuset(cpuset, "cpuset.mems");
    inherit_cpuset(cpuset, "cpuset.cpus");
    return write_setting(cpuset, "cpuset.cpus", limits->cores, err);
}

int cgroups_create(const struct strmap *cgroups, const struct keeper_limits *limits, struct error *err)
{
    vec_each (cgroup, cgroups)
        if (directory_make(cgroup->value, 0755, err) < 0)
            return -1;
    const char *unified = strmap_get(cgroups, UNIFIED);
    return unified ? limit_unified(unified, limits, err) : limit_separate(cgroups, limits, err);
}

void cgroups_remove(const struct strmap *cgroups)
{
    vec_each (cgroup, cgroups)
        rmdir(cgroup->value);
}

int cgroups_open_doors(const struct strmap *cgroups, struct cgroup_doors *doors, struct error *err)
{
    vec_each (cgroup, cgroups) {
        /* On v1 a single thread can move itself without waiting for a lock that spans the machine. */
        AUTO(free_text)
        char *path =
            text_format("%s/%s", cgroup->value, text_equal(cgroup->key, UNIFIED) ? "cgroup.procs" : "tasks");
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "open %s", path);
        vec_push(doors, fd);
    }
    return 0;
}

int cgroups_join(const struct cgroup_doors *doors, struct error *err)
{
    vec_each (door, doors)
        if (write(*door, "0", 1) < 0)
            return error_errno(err, "join the task's cgroup");
    return 0;
}

static const char *folder_of(const struct strmap *cgroups, const char *controller)
{
    const char *unified = strmap_get(cgroups, UNIFIED);
    return unified ? unified : strmap_get(cgroups, controller);
}

void cgroups_list_members(const struct strmap *cgroups, struct pids *out)
{
    AUTO(free_text) char *text = read_setting(folder_of(cgroups, "pids"), "cgroup.procs");
    pids_parse(text, out);
}

/* The number after `key` in a file of "key number" lines, or the file's only number for NULL. */
static int64_t read_counter(const char *folder, const char *name, const char *key)
{
    AUTO(free_text) char *text = read_setting(folder, name);
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (!key || (text_equal(strsep(&line, " "), key) && line))
            return strtoll(line, NULL, 10);
    return 0;
}

bool cgroups_saw_oom_kill(const struct strmap *cgroups)
{
    const char *name = strmap_get(cgroups, UNIFIED) ? "memory.events" : "memory.oom_control";
    return read_counter(folder_of(cgroups, "memory"), name, "oom_kill") > 0;
}

static struct keeper_usage unified_usage(const char *folder)
{
    return (struct keeper_usage){
        .cpu_user = read_counter(folder, "cpu.stat", "user_usec") * MICROSECOND,
        .cpu_system = read_counter(folder, "cpu.stat", "system_usec") * MICROSECOND,
        .throttled_time = read_counter(folder, "cpu.stat", "throttled_usec") * MICROSECOND,
        .throttled_periods = (uint64_t)read_counter(folder, "cpu.stat", "nr_throttled"),
        .memory_rss = (uint64_t)read_counter(folder, "memory.stat", "anon"),
        .memory_cache = (uint64_t)read_counter(folder, "memory.stat", "file"),
        .memory_swap = (uint64_t)read_counter(folder, "memory.swap.current", NULL),
        .memory_usage = (uint64_t)read_counter(folder, "memory.current", NULL),
        .memory_max_usage = (uint64_t)read_counter(folder, "memory.peak", NULL),
    };
}

static struct keeper_usage separate_usage(const char *cpu, const char *cpuacct, const char *memory)
{
    nanos tick = SECOND / sysconf(_SC_CLK_TCK);
    return (struct keeper_usage){
        .cpu_user = read_counter(cpuacct, "cpuacct.stat", "user") * tick,
        .cpu_system = read_counter(cpuacct, "cpuacct.stat", "system") * tick,
        .throttled_time = read_counter(cpu, "cpu.stat", "throttled_time"),
        .throttled_periods = (uint64_t)read_counter(cpu, "cpu.stat", "nr_throttled"),
        .memory_rss = (uint64_t)read_counter(memory, "memory.stat", "rss"),
        .memory_cache = (uint64_t)read_counter(memory, "memory.stat", "cache"),
        .memory_swap = (uint64_t)read_counter(memory, "memory.stat", "swap"),
        .memory_usage = (uint64_t)read_counter(memory, "memory.usage_in_bytes", NULL),
        .memory_max_usage = (uint64_t)read_counter(memory, "memory.max_usage_in_bytes", NULL),
    };
}

void cgroups_read_usage(const struct strmap *cgroups, struct keeper_usage *usage)
{
    const char *unified = strmap_get(cgroups, UNIFIED);
    *usage = unified ? unified_usage(unified)
                     : separate_usage(strmap_get(cgroups, "cpu"), strmap_get(cgroups, "cpuacct"),
                                      strmap_get(cgroups, "memory"));
}
