#include "node/directories.h"

#include "base/file.h"
#include "net/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define SECRETS_OPTIONS "size=1m,mode=0777"

enum {
    NOBODY = 65534,
    FOR_ANY_USER = 0777, /* Tasks of one group may run as different users. */
    FOR_TEMPORARY_FILES = 01777,
};

struct directory_job {
    struct work work;
    int (*task)(const struct directory_job *job, struct error *err);
    char *path, *previous;
    struct strlist names;
    bool secrets_in_memory;

    bool failed;
    struct error error;
    directory_done *done;
    void *context;
};

/* Returns it opened. One that exists is left as it is. */
static int make_in(int parent, const char *name, mode_t mode, struct error *err)
{
    bool is_new = mkdirat(parent, name, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return error_errno(err, "make \"%s\"", name);
    AUTO(close_fd) int directory = openat(parent, name, OPEN_DIRECTORY);
    if (directory < 0 || (is_new && fchmod(directory, mode) < 0))
        return error_errno(err, "open \"%s\"", name);
    /* In a user namespace that lacks the user, the mode alone must do. */
    if (is_new && (mode & S_IWOTH) && geteuid() == 0 && fchown(directory, NOBODY, NOBODY) < 0 &&
        errno != EINVAL)
        return error_errno(err, "give \"%s\" away", name);
    return take_fd(&directory);
}

/* Makes <path>/<name>, with `first`, `second` and "tmp" in it, and returns it opened. */
static int make_branch(const char *path, const char *name, const char *first, const char *second,
                       struct error *err)
{
    if (strchr(name, '/') || text_equal(name, ".") || text_equal(name, ".."))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" cannot be a directory's name", name);
    AUTO(close_fd) int root = make_in(AT_FDCWD, path, 0755, err);
    AUTO(close_fd) int branch = root < 0 ? -1 : make_in(root, name, FOR_ANY_USER, err);
    if (branch < 0)
        return -1;
    const char *leaves[] = {first, second, "tmp"};
    for (size_t i = 0; i < ARRAY_LEN(leaves); i++) {
        AUTO(close_fd)
        int leaf = make_in(branch, leaves[i], i == 2 ? FOR_TEMPORARY_FILES : FOR_ANY_USER, err);
        if (leaf < 0)
            return -1;
    }
    return take_fd(&branch);
}

/* Puts <previous>/<name>/<leaf> in the place of an empty one. If it is gone, it was moved before. */
static int inherit(const char *previous, const char *name, const char *leaf, int branch, struct error *err)
{
    AUTO(free_text) char *source = text_format("%s/%s/%s", previous, name, leaf);
    struct stat status;
    if (lstat(source, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    if (renameat(AT_FDCWD, source, branch, leaf) < 0 && errno != ENOTEMPTY)
        return error_errno(err, "move \"%s\" here", source);
    return 0;
}

static int make_shared(const struct directory_job *job, struct error *err)
{
    AUTO(close_fd) int shared = make_branch(job->path, "alloc", "data", "logs", err);
    if (shared < 0 || !job->previous)
        return shared < 0 ? -1 : 0;
    vec_each (name, &job->names) {
        AUTO(close_fd) int task = make_branch(job->path, *name, "local", "secrets", err);
        if (task < 0 || inherit(job->previous, *name, "local", task, err) < 0)
            return -1;
    }
    return inherit(job->previous, "alloc", "data", shared, err);
}

static int make_task(const struct directory_job *job, struct error *err)
{
    AUTO(close_fd) int task = make_branch(job->path, job->names.items[0], "local", "secrets", err);
    if (task < 0 || !job->secrets_in_memory || geteuid() != 0)
        return task < 0 ? -1 : 0;

    AUTO(close_fd) int secrets = openat(task, "secrets", OPEN_DIRECTORY);
    struct statfs system;
    if (secrets < 0 || fstatfs(secrets, &system) < 0)
        return error_errno(err, "open \"secrets\"");
    AUTO(free_text) char *target = text_format("/proc/self/fd/%d", secrets);
    /* Root in a container may be unable to mount, and then has a plain directory, as other users do. */
    if (system.f_type != TMPFS_MAGIC &&
        mount("tmpfs", target, "tmpfs", MS_NOEXEC | MS_NOSUID | MS_NODEV, SECRETS_OPTIONS) < 0 &&
        errno != EPERM && errno != EACCES)
        return error_errno(err, "mount \"secrets\"");
    return 0;
}

/* Drivers keep files beside the tasks' directories, such as a task's /etc/hosts. */
static int remove_secrets(const char *path, const char *name, struct error *err)
{
    AUTO(free_text) char *secrets = text_format("%s/%s/secrets", path, name);
    struct stat status;
    if (lstat(secrets, &status) < 0 && errno == ENOTDIR)
        return 0;
    umount2(secrets, MNT_DETACH | UMOUNT_NOFOLLOW);
    return directory_remove(secrets, err);
}

static int retire(const struct directory_job *job, struct error *err)
{
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_list(job->path, &names, err) < 0)
        return err->system_code == ENOENT ? 0 : -1;
    int result = 0; /* One that cannot be removed must not save the others. */
    vec_each (name, &names)
        if (!text_equal(*name, "alloc") && remove_secrets(job->path, *name, result < 0 ? NULL : err) < 0)
            result = -1;
    return result;
}

static int remove_all(const struct directory_job *job, struct error *err)
{
    return retire(job, err) < 0 ? -1 : directory_remove(job->path, err);
}

static void run_job(struct work *work)
{
    struct directory_job *job = CONTAINER_OF(work, struct directory_job, work);
    job->failed = job->task(job, &job->error) < 0;
    if (job->failed)
        error_wrap(&job->error, "directory \"%s\"", job->path);
}

static void end_job(struct work *work)
{
    struct directory_job *job = CONTAINER_OF(work, struct directory_job, work);
    if (job->done)
        job->done(job->context, job->failed ? &job->error : NULL);
    free(job->path);
    free(job->previous);
    strlist_clear(&job->names);
    free(job);
}

static struct directory_job *submit(const char *path, struct directory_job settings)
{
    struct directory_job *job = mem_dup(&settings, sizeof settings);
    job->path = text_dup(path);
    work_submit(&job->work, WORK_SLOW, run_job, end_job);
    return job;
}

struct directory_job *directories_make_shared(const char *path, const char *previous,
                                              const struct strlist *tasks, directory_done *done,
                                              void *context)
{
    struct directory_job job = {
        .task = make_shared, .previous = text_dup(previous), .done = done, .context = context};
    strlist_add_all(&job.names, tasks);
    return submit(path, job);
}

struct directory_job *directories_make_task(const char *path, const char *task, bool secrets_in_memory,
                                            directory_done *done, void *context)
{
    struct directory_job job = {
        .task = make_task, .secrets_in_memory = secrets_in_memory, .done = done, .context = context};
    strlist_add(&job.names, task);
    return submit(path, job);
}

struct directory_job *directories_retire(const char *path, directory_done *done, void *context)
{
    return submit(path, (struct directory_job){.task = retire, .done = done, .context = context});
}

struct directory_job *directories_remove(const char *path, directory_done *done, void *context)
{
    return submit(path, (struct directory_job){.task = remove_all, .done = done, .context = context});
}

void directory_job_cancel(struct directory_job *job)
{
    if (job)
        job->done = NULL;
}
