#include "node/registry/task_socket.h"

#include "base/file.h"
#include "net/workers.h"

#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct task_socket {
    struct task_socket_options options;
    char *directory, *name, *user;
    struct work work;
    bool is_preparing, is_closed;

    /* The worker's results. */
    int folder;
    uid_t owner;
    struct error err;

    struct listener *listener;
};

int task_user_find(const char *user, uid_t *id, struct error *err)
{
    AUTO(free_text) char *name = mem_dup(user, strcspn(user, ":"));
    uint64_t number;
    if (text_is_empty(name) || text_to_uint(name, &number)) {
        *id = text_is_empty(name) ? geteuid() : (uid_t)number;
        return 0;
    }
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (getpwnam_r(name, &entry, strings, sizeof strings, &found) != 0 || !found)
        return error_set(err, "there is no user \"%s\"", name);
    *id = found->pw_uid;
    return 0;
}

static void prepare(struct work *work)
{
    struct task_socket *socket = CONTAINER_OF(work, struct task_socket, work);
    if (task_user_find(socket->user, &socket->owner, &socket->err) == 0 &&
        (socket->folder = open(socket->directory, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        error_errno(&socket->err, "open \"%s\"", socket->directory);
}

static int share(const struct task_socket *socket, struct error *err)
{
    AUTO(close_fd) int shared = file_open_beneath(socket->folder, "alloc/tmp", O_PATH | O_DIRECTORY, 0, err);
    if (shared < 0)
        return -1;
    unlinkat(shared, socket->name, 0);
    if (fchmodat(socket->folder, socket->name, 0666, 0) < 0 ||
        linkat(socket->folder, socket->name, shared, socket->name, 0) < 0)
        return error_errno(err, "make alloc/tmp/%s", socket->name);
    return 0;
}

static int start_listening(struct task_socket *socket, struct error *err)
{
    /* The whole path may be too long for a socket's address. */
    AUTO(free_text) char *path = text_format("/proc/self/fd/%d/%s", socket->folder, socket->name);
    socket->listener =
        listener_open(&(struct listen_address){path}, socket->options.accepted, socket->options.context, err);
    if (!socket->listener)
        return -1;
    if (socket->options.is_shared)
        return share(socket, err);
    if (fchownat(socket->folder, socket->name, socket->owner, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "give \"%s\" to user \"%s\"", socket->name, socket->user);
    return 0;
}

static void on_prepared(struct work *work)
{
    struct task_socket *socket = CONTAINER_OF(work, struct task_socket, work);
    socket->is_preparing = false;
    if (socket->is_closed)
        task_socket_close(socket);
    else if (socket->folder < 0 || start_listening(socket, &socket->err) < 0)
        socket->options.failed(socket->options.context, &socket->err);
}

struct task_socket *task_socket_open(const struct task_socket_options *options)
{
    struct task_socket *socket = NEW(struct task_socket);
    *socket = (struct task_socket){*options,
                                   text_dup(options->directory),
                                   text_dup(options->name),
                                   text_dup(text_or_empty(options->user)),
                                   .is_preparing = true,
                                   .folder = -1};
    work_submit(&socket->work, WORK_SLOW, prepare, on_prepared);
    return socket;
}

void task_socket_close(struct task_socket *socket)
{
    if (!socket)
        return;
    socket->is_closed = true;
    if (socket->is_preparing && !work_cancel(&socket->work))
        return;
    listener_close(socket->listener);
    close_fd(&socket->folder);
    free(socket->directory);
    free(socket->name);
    free(socket->user);
    free(socket);
}
