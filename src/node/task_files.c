#include "node/task_files.h"

#include "net/workers.h"
#include "node/allocation_runner.h"
#include "node/registry/task_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Relative to the allocation's directory, or NULL. */
static char *place_in_allocation(const struct task_runner *task, const char *path, enum path_use use)
{
    const char *directory = task->allocation->directory;
    if (path_is_within(path, directory))
        return path_normalize(path + strlen(directory));
    bool is_known_inside =
        path_is_within(path, "/local") || path_is_within(path, "/secrets") || path_is_within(path, "/alloc");
    if (path[0] == '/' && use != PATH_TO_WRITE && !is_known_inside)
        return NULL;
    /* Where the task has the shared directory at this very path, that is what is meant. */
    const struct task *spec = task_runner_task(task);
    bool is_rooted_here = driver_isolates_files(spec->driver) && !driver_uses_image(spec->driver);
    bool is_shared = path_is_within(path, "/alloc") || (is_rooted_here && path_is_within(path, "alloc"));
    AUTO(free_text) char *joined = text_format("%s/%s", is_shared ? "" : spec->name, path);
    return path_normalize(joined);
}

int task_path_resolve(const struct task_runner *task, const char *path, enum path_use use,
                      struct task_path *out, struct error *err)
{
    const struct allocation_runner *runner = task->allocation;
    bool is_free = use != PATH_TO_WRITE && runner->node->options.config->template.disable_file_sandbox;
    AUTO(free_text) char *place = place_in_allocation(task, text_or_empty(path), use);
    if (!place && is_free && path[0] == '/') {
        *out = (struct task_path){NULL, text_dup(path)};
        return 0;
    }
    if (text_is_empty(place))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is outside the allocation's directory", path);
    char *rest = place;
    const char *branch = strsep(&rest, "/");
    bool is_own = text_equal(branch, "alloc") || text_equal(branch, task_runner_task(task)->name);
    if (!is_own && use == PATH_TO_READ && !is_free)
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is outside the task's directory", path);
    if (!is_own && !group_find_task(allocation_runner_group(runner), branch))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is neither in a task's directory nor in \"alloc\"",
                             path);
    *out = (struct task_path){text_format("%s/%s", runner->directory, branch), text_dup(text_or_empty(rest))};
    return 0;
}

void task_path_clear(struct task_path *path)
{
    text_set(&path->branch, NULL);
    text_set(&path->rest, NULL);
}

const char *task_host_user(const struct task_runner *task)
{
    const struct task *spec = task_runner_task(task);
    return driver_uses_image(spec->driver) ? NULL : text_or(spec->user, NULL);
}

static int open_branch(const struct task_path *path, struct error *err)
{
    int fd = open(path->branch, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "open \"%s\"", path->branch) : fd;
}

/* Without waiting, in case it is a FIFO. A path with no branch is the host's. */
static int open_to_read(const struct task_path *path, struct error *err)
{
    if (!path->branch) {
        int fd = open(path->rest, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        return fd < 0 ? error_errno(err, "open \"%s\"", path->rest) : fd;
    }
    AUTO(close_fd) int branch = open_branch(path, err);
    return branch < 0 ? -1 : file_open_beneath(branch, path->rest, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, err);
}

int task_file_read_now(const struct task_path *path, size_t max_bytes, struct buf *out, struct error *err)
{
    AUTO(close_fd) int fd = open_to_read(path, err);
    if (fd < 0) {
        err->kind = err->system_code == ENOENT ? ERROR_NOT_FOUND : err->kind;
        return -1;
    }
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_of_kind(err, ERROR_INVALID, "\"%s\" is not a regular file", path->rest);
    return file_read_all(fd, max_bytes, out, err) < 0 ? error_wrap(err, "\"%s\"", path->rest) : 0;
}

struct task_file_job {
    struct work work;
    struct task_path path;
    struct buf content;
    size_t max_bytes;
    struct file_ownership ownership;
    char *user; /* Who owns it instead. */

    bool failed;
    struct error error;
    task_file_done *done;
    void *context;
};

static void run_read(struct work *work)
{
    struct task_file_job *job = CONTAINER_OF(work, struct task_file_job, work);
    job->failed = task_file_read_now(&job->path, job->max_bytes, &job->content, &job->error) < 0;
}

static int write_content(int fd, const void *content, struct error *err)
{
    return file_write_all(fd, buf_text(content), ((const struct buf *)content)->len, err);
}

static void run_write(struct work *work)
{
    struct task_file_job *job = CONTAINER_OF(work, struct task_file_job, work);
    AUTO(close_fd) int branch = open_branch(&job->path, &job->error);
    job->failed = branch < 0 || beneath_replace(branch, job->path.rest, job->ownership, write_content,
                                                &job->content, &job->error) < 0;
}

static void run_private_write(struct work *work)
{
    struct task_file_job *job = CONTAINER_OF(work, struct task_file_job, work);
    uid_t user;
    job->failed = task_user_find(job->user, &user, &job->error) < 0;
    if (job->failed)
        return;
    job->ownership = (struct file_ownership){0600, user, -1};
    run_write(work);
}

static void end_job(struct work *work)
{
    struct task_file_job *job = CONTAINER_OF(work, struct task_file_job, work);
    if (job->done)
        job->done(job->context, &job->content, job->failed ? &job->error : NULL);
    task_path_clear(&job->path);
    buf_clear(&job->content);
    free(job->user);
    free(job);
}

static struct task_file_job *new_job(const struct task_path *path, task_file_done *done, void *context)
{
    struct task_file_job *job = NEW(struct task_file_job);
    job->path = (struct task_path){text_dup(path->branch), text_dup(path->rest)};
    job->done = done;
    job->context = context;
    return job;
}

struct task_file_job *task_file_read(const struct task_path *path, size_t max_bytes, task_file_done *done,
                                     void *context)
{
    struct task_file_job *job = new_job(path, done, context);
    job->max_bytes = max_bytes;
    work_submit(&job->work, WORK_SLOW, run_read, end_job);
    return job;
}

struct task_file_job *task_file_write(const struct task_path *path, const struct buf *content,
                                      struct file_ownership ownership, task_file_done *done, void *context)
{
    struct task_file_job *job = new_job(path, done, context);
    buf_add(&job->content, buf_text(content), content->len);
    job->ownership = ownership;
    work_submit(&job->work, WORK_SLOW, run_write, end_job);
    return job;
}

struct task_file_job *task_file_write_private(const struct task_runner *task, const struct task_path *path,
                                              const struct buf *content, task_file_done *done, void *context)
{
    if (!task_host_user(task))
        return task_file_write(path, content, (struct file_ownership){0644, -1, -1}, done, context);
    struct task_file_job *job = new_job(path, done, context);
    buf_add(&job->content, buf_text(content), content->len);
    job->user = text_dup(task_host_user(task));
    work_submit(&job->work, WORK_SLOW, run_private_write, end_job);
    return job;
}

void task_file_cancel(struct task_file_job *job)
{
    if (!job)
        return;
    job->done = NULL;
    if (work_cancel(&job->work))
        end_job(&job->work);
}
