#include "agent/data_dir.h"

#include "base/file.h"
#include "base/log.h"
#include "base/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Tasks of other users must reach their own directories, but need list nothing on the way. */
enum {
    DATA_DIR_MODE = 0711,
    LOCK_ATTEMPTS = 200,
    LOCK_PAUSE_MICROSECONDS = 10000,
};

/* 0 if the file does not say. */
static pid_t read_holder(int lock)
{
    char text[32] = {0};
    return pread(lock, text, sizeof text - 1, 0) > 0 ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* A program that an agent was starting as it died holds the lock, and its ports, until it is executed. */
static int take_lock(int lock, struct error *err)
{
    for (int attempt = 0; flock(lock, LOCK_EX | LOCK_NB) < 0; attempt++) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock it");
        pid_t holder = read_holder(lock);
        struct process_status status;
        if (attempt == LOCK_ATTEMPTS || (process_read_status(holder, &status) && !status.zombie))
            return error_of_kind(
                err, ERROR_CONFLICT,
                "another muster agent (process %d) is using it. Stop that one, or choose another data_dir",
                holder);
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return 0;
}

/* The lock goes with the process, so a crash leaves nothing to clean up. */
static int lock_directory(const char *path, struct error *err)
{
    AUTO(free_text) char *lock_path = text_format("%s/agent.lock", path);
    AUTO(close_fd) int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return error_errno(err, "cannot write there");
    if (take_lock(lock, err) < 0)
        return -1;
    /* The note is not worth refusing a start on a full disk. */
    if (ftruncate(lock, 0) == 0)
        dprintf(lock, "%d\n", getpid());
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
