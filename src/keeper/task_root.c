/* An earlier run of the task may have left links anywhere in its folder. So every path in it is resolved
 * as if that folder were the root already, and mounts are attached by descriptor. */
#include "keeper/task_root.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HARMLESS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

struct descriptors {
    VEC_OF(int);
};

struct root {
    int fd;
    struct descriptors shadows; /* Made read-only at the end. */
};

static void close_descriptors(struct descriptors *descriptors)
{
    vec_each (fd, descriptors)
        close_fd(fd);
    vec_clear(descriptors);
}

static void close_root(struct root *root)
{
    close_fd(&root->fd);
    close_descriptors(&root->shadows);
}

/* Until the last two functions, failure is -1 with errno. close_fd leaves errno alone. */
static int open_inside(const struct root *root, const char *path, int flags)
{
    struct open_how how = {.flags = (uint64_t)(flags | O_PATH | O_CLOEXEC),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd;
    /* EAGAIN means that a mount or a rename elsewhere came between two steps of the look-up. */
    while ((fd = syscall(SYS_openat2, root->fd, path, &how, sizeof how)) < 0 && errno == EAGAIN)
        continue;
    return (int)fd;
}

static int copy_tree(int directory, const char *path, uint64_t attributes, uint64_t propagation)
{
    AUTO(close_fd) int tree = open_tree(directory, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    struct mount_attr change = {.attr_set = attributes, .propagation = propagation};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) < 0)
        return -1;
    return take_fd(&tree);
}

/* `option` may be NULL. */
static int new_file_system(const char *type, const char *option, const char *value, unsigned attributes)
{
    AUTO(close_fd) int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0 || (option && fsconfig(context, FSCONFIG_SET_STRING, option, value, 0) < 0) ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

static int make_entry(int folder, const char *name, bool is_folder)
{
    return is_folder ? mkdirat(folder, name, 0755) : mknodat(folder, name, S_IFREG | 0644, 0);
}

static int mirror_entry(int from, int to, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof target - 1) >= 0)
        return symlinkat(target, to, name);
    AUTO(close_fd) int tree = copy_tree(from, name, MOUNT_ATTR_RDONLY, 0);
    struct stat entry;
    if (tree < 0 || fstat(tree, &entry) < 0 || make_entry(to, name, S_ISDIR(entry.st_mode)) < 0)
        return -1;
    return move_mount(tree, "", to, name, MOVE_MOUNT_F_EMPTY_PATH);
}

/* Covers a read-only folder with one in memory that has the same entries, so that a mount point can be
 * added to it. Returns the new folder, which `root` owns. */
static int shadow(struct root *root, int folder)
{
    int cover = new_file_system("tmpfs", "mode", "755", HARMLESS);
    if (cover < 0)
        return -1;
    vec_push(&root->shadows, cover);
    DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!entries)
        return -1;
    int result = move_mount(cover, "", folder, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
    for (struct dirent *entry; result == 0 && (entry = readdir(entries));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            result = mirror_entry(folder, cover, entry->d_name);
    closedir(entries);
    return result < 0 ? -1 : cover;
}

/* Opens the path, making it and its parents where they are missing. */
static int open_mount_point(struct root *root, const char *path, bool is_folder)
{
    /* A file covers a link, such as a dangling /etc/resolv.conf, instead of following it. */
    int flags = is_folder ? O_DIRECTORY : O_NOFOLLOW;
    int found = open_inside(root, path, flags);
    if (found >= 0 || errno != ENOENT)
        return found;

    AUTO(free_text) char *parent_path = text_format("/%s", path + strspn(path, "/"));
    while (text_ends_with(parent_path, "/") && parent_path[1])
        parent_path[strlen(parent_path) - 1] = '\0';
    char *name = strrchr(parent_path, '/');
    *name++ = '\0';
    AUTO(close_fd) int parent = open_mount_point(root, text_or(parent_path, "/"), true);
    if (parent < 0 || (make_entry(parent, name, is_folder) < 0 &&
                       (errno != EROFS || make_entry(shadow(root, parent), name, is_folder) < 0)))
        return -1;
    return open_inside(root, path, flags);
}

/* Takes `mount`, which may be the -1 of a failed call. */
static int attach(struct root *root, int mount, const char *path)
{
    AUTO(close_fd) int source = mount;
    struct stat kind;
    if (source < 0 || fstat(source, &kind) < 0)
        return -1;
    AUTO(close_fd) int point = open_mount_point(root, path, S_ISDIR(kind.st_mode));
    return point < 0 ? -1
                     : move_mount(source, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int furnish_dev(struct root *root)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
        {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
    };
    if (attach(root, new_file_system("tmpfs", "mode", "755", HARMLESS), "/dev") < 0 ||
        attach(root, new_file_system("tmpfs", "mode", "1777", HARMLESS), "/dev/shm") < 0 ||
        attach(root, new_file_system("devpts", "ptmxmode", "666", MOUNT_ATTR_NOSUID), "/dev/pts") < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(devices); i++)
        if (attach(root, copy_tree(AT_FDCWD, devices[i], MOUNT_ATTR_RDONLY, MS_PRIVATE), devices[i]) < 0)
            return -1;
    AUTO(close_fd) int dev = open_inside(root, "/dev", O_DIRECTORY);
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        if (symlinkat(links[i][1], dev, links[i][0]) < 0)
            return -1;
    return 0;
}

static int furnish_kernel(struct root *root)
{
    /* Root could change the whole machine through these, with no capability at all. */
    static const char *const guarded[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus",
                                          "/proc/fs",  "/proc/acpi",          "/proc/scsi"};
    if (attach(root, new_file_system("proc", NULL, NULL, HARMLESS | MOUNT_ATTR_NOEXEC), "/proc") < 0 ||
        attach(root, new_file_system("sysfs", NULL, NULL, HARMLESS | MOUNT_ATTR_RDONLY), "/sys") < 0)
        return -1;
    AUTO(close_fd) int proc = open_inside(root, "/proc", O_DIRECTORY);
    for (size_t i = 0; i < ARRAY_LEN(guarded); i++) {
        int tree = copy_tree(proc, text_after(guarded[i], "/proc/"), MOUNT_ATTR_RDONLY, 0);
        if ((tree >= 0 || errno != ENOENT) && attach(root, tree, guarded[i]) < 0)
            return -1;
    }
    return 0;
}

static int open_source(const struct keeper_bind *bind)
{
    static const uint64_t propagations[] = {
        [BIND_PRIVATE] = MS_PRIVATE, [BIND_HOST_TO_TASK] = MS_SLAVE, [BIND_BIDIRECTIONAL] = MS_SHARED};
    if (text_is_empty(bind->source))
        return new_file_system("tmpfs", "mode", "755", HARMLESS | MOUNT_ATTR_RDONLY);
    /* A volume may be a device. Any other bind must not let a task use a device that it made itself. */
    struct stat source;
    bool is_device = stat(bind->source, &source) == 0 && (S_ISCHR(source.st_mode) || S_ISBLK(source.st_mode));
    uint64_t attributes =
        (is_device ? MOUNT_ATTR_NOSUID : HARMLESS) | (bind->read_only ? MOUNT_ATTR_RDONLY : 0);
    return copy_tree(AT_FDCWD, bind->source, attributes, propagations[bind->propagation]);
}

static int switch_root(const struct root *root, bool pivot)
{
    vec_each (cover, &root->shadows)
        if (mount_setattr(*cover, "", AT_EMPTY_PATH, &(struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY},
                          sizeof(struct mount_attr)) < 0)
            return -1;
    if (fchdir(root->fd) < 0)
        return -1;
    if (pivot ? syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0
              : mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return -1;
    return chdir("/");
}

static int build(const struct keeper_launch *launch, struct descriptors *sources, struct error *err)
{
    const char *folder = launch->place.root;
    AUTO(close_root) struct root root = {.fd = copy_tree(AT_FDCWD, folder, HARMLESS, MS_PRIVATE)};
    if (root.fd < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        move_mount(root.fd, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "make \"%s\" the task's root", folder);
    if (furnish_dev(&root) < 0)
        return error_errno(err, "mount the task's /dev");
    if (furnish_kernel(&root) < 0)
        return error_errno(err, "mount the task's /proc and /sys");
    for (size_t i = 0; i < launch->binds.len; i++) {
        const struct keeper_bind *bind = &launch->binds.items[i];
        if (sources->items[i] >= 0 && attach(&root, take_fd(&sources->items[i]), bind->target) < 0)
            return error_errno(err, "mount \"%s\" at \"%s\"", text_or_empty(bind->source), bind->target);
    }
    if (switch_root(&root, !launch->no_pivot_root) < 0)
        return error_errno(err, "enter the task's root (on a RAM disk, set no_pivot_root)");
    return 0;
}

int task_root_enter(const struct keeper_launch *launch, struct error *err)
{
    /* The sources come first, while our mounts are still tied to the host's, as propagation needs. */
    AUTO(close_descriptors) struct descriptors sources = {0};
    vec_each (bind, &launch->binds) {
        int source = open_source(bind);
        if (source < 0 && !(bind->optional && errno == ENOENT))
            return error_errno(err, "bind \"%s\"", text_or_empty(bind->source));
        vec_push(&sources, source);
    }
    mode_t mask = umask(022);
    int result = build(launch, &sources, err);
    umask(mask);
    return result;
}
