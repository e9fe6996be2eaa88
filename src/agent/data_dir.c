#include "agent/data_dir.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Tasks of other users must reach their own directories, but need list nothing on the way. */
enum {
    DATA_DIR_MODE = 0711
};

/* The lock goes with the process, so a crash leaves nothing to clean up. */
static int lock_directory(const char *path, struct error *err)
{
    AUTO(free_text) char *lock_path = text_format("%s/agent.lock", path);
    AUTO(close_fd) int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return error_errno(err, "cannot write there");
    if (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock it");
        AUTO(buf_clear) struct buf holder = {0};
        file_read_all(lock, 32, &holder, NULL);
        return error_of_kind(
            err, ERROR_CONFLICT,
            "another muster agent (process %s) is using it. Stop that one, or choose another data_dir",
            text_or(text_trim(holder.data), "unknown"));
    }
    if (ftruncate(lock, 0) < 0 || dprintf(lock, "%d\n", getpid()) < 0)
        return error_errno(err, "cannot write there");
    return take_fd(&lock);
}

int data_dir_claim(const char *path, struct data_dir *out, struct error *err)
{
    bool temporary = text_is_empty(path);
    AUTO(free_text)
    char *chosen =
        temporary ? text_format("%s/muster-dev-XXXXXX", text_or(getenv("TMPDIR"), "/tmp")) : text_dup(path);
    if (temporary && (!mkdtemp(chosen) || chmod(chosen, DATA_DIR_MODE) < 0))
        return error_errno(err, "create a temporary data directory \"%s\"", chosen);

    int lock = directory_make(chosen, DATA_DIR_MODE, err) < 0 ? -1 : lock_directory(chosen, err);
    if (lock < 0)
        return error_wrap(err, "data directory \"%s\"", chosen);
    *out = (struct data_dir){.path = TAKE(chosen), .lock = lock, .temporary = temporary};
    return 0;
}

void data_dir_release(struct data_dir *directory)
{
    if (!directory->path)
        return;
    struct error err;
    if (directory->temporary && directory_remove(directory->path, &err) < 0)
        log_warn("agent", "%s", err.message);
    close_fd(&directory->lock);
    free_text(&directory->path);
}
