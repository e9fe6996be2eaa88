#include "keeper/connection.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    READ_BYTES = 32 * 1024
};

static struct {
    struct watch watch;
    const struct connection_handler *handler;
    size_t connections;
    int spare_fd; /* Given up to refuse a connection when there is no other descriptor to take it with. */
} listener;

static void update_events(struct connection *connection)
{
    watch_for(&connection->watch,
              (connection->paused ? EPOLLHUP : EPOLLIN) | (connection->output.len ? EPOLLOUT : 0));
}

/* A peer that has gone is noticed by the reading side. */
static void flush(struct connection *connection)
{
    struct buf *output = &connection->output;
    ssize_t sent = send(connection->watch.fd, output->data, output->len, MSG_NOSIGNAL);
    if (sent == (ssize_t)output->len || (sent < 0 && errno != EAGAIN))
        buf_clear(output);
    else if (sent > 0)
        buf_consume(output, (size_t)sent);
    update_events(connection);
}

static bool handle_input(struct connection *connection)
{
    struct buf *input = &connection->input;
    ssize_t got = read(connection->watch.fd, buf_reserve(input, READ_BYTES), READ_BYTES);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    buf_grow(input, (size_t)got);

    size_t used = 0;
    struct keeper_frame frame;
    for (int size; (size = keeper_next_frame(input->data + used, input->len - used, &frame)) != 0;
         used += (size_t)size)
        if (size < 0 || !connection->handler->frame(connection, &frame))
            return false;
    if (used == input->len)
        buf_clear(input);
    else
        buf_consume(input, used);
    return true;
}

static void hang_up(struct connection *connection)
{
    if (connection->handler->closed)
        connection->handler->closed(connection);
    watch_close(&connection->watch);
    buf_clear(&connection->input);
    buf_clear(&connection->output);
    free(connection);
    listener.connections--;
}

static void on_connection_ready(struct watch *watch, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    if (events & EPOLLOUT) {
        flush(connection);
        if (connection->output.len == 0 && connection->handler->drained)
            connection->handler->drained(connection);
    }
    if (events & ~(uint32_t)EPOLLOUT && !handle_input(connection))
        hang_up(connection);
}

void connection_open(int fd)
{
    struct connection *connection = NEW(struct connection);
    connection->handler = listener.handler;
    connection->watch = (struct watch){.fd = fd, .ready = on_connection_ready};
    listener.connections++;
    update_events(connection);
}

static void refuse_one(struct error *err)
{
    AUTO(close_fd) int fd = accept4(listener.watch.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    AUTO(buf_clear) struct buf frame = {0};
    keeper_add_message(&frame, KEEPER_FAILED, &(struct keeper_message){.error = err->message});
    send(fd, frame.data, frame.len, MSG_NOSIGNAL);
}

static void on_listener_ready(struct watch *watch, UNUSED uint32_t events)
{
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        connection_open(fd);
    } else if (errno == EMFILE || errno == ENFILE) {
        struct error err;
        error_errno(&err, "the keeper cannot accept a connection");
        close(listener.spare_fd);
        refuse_one(&err);
        listener.spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

static int open_listener(struct error *err)
{
    /* A relative name fits in the address however long the data directory's path is. */
    struct sockaddr_un address = {AF_UNIX, KEEPER_SOCKET};
    AUTO(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(KEEPER_SOCKET);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return error_errno(err, "listen on \"%s\"", KEEPER_SOCKET);
    return take_fd(&fd);
}

int connections_listen(const struct connection_handler *handler, int inherited_fd, struct error *err)
{
    int fd = inherited_fd >= 0 ? inherited_fd : open_listener(err);
    if (fd < 0)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    listener.handler = handler;
    listener.spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    listener.watch = (struct watch){.fd = fd, .ready = on_listener_ready};
    watch_for(&listener.watch, EPOLLIN);
    return 0;
}

int connections_listener_fd(void)
{
    return listener.watch.fd;
}

size_t connections_count(void)
{
    return listener.connections;
}

static void send_unless_waiting(struct connection *connection)
{
    if (!(connection->watch.events & EPOLLOUT))
        flush(connection);
}

void connection_send(struct connection *connection, enum keeper_frame_kind kind,
                     const struct keeper_message *message)
{
    if (!connection)
        return;
    keeper_add_message(&connection->output, kind, message);
    send_unless_waiting(connection);
}

void connection_send_raw(struct connection *connection, enum keeper_frame_kind kind, const void *data,
                         size_t len)
{
    if (!connection)
        return;
    keeper_add_frame(&connection->output, kind, data, len);
    send_unless_waiting(connection);
}

void connection_send_failure(struct connection *connection, char *run, const struct error *err)
{
    AUTO(free_text) char *text = text_dup(err->message);
    struct keeper_message failure = {.run = run, .error = text, .permanent = err->kind == ERROR_INVALID};
    connection_send(connection, KEEPER_FAILED, &failure);
}

void connection_pause(struct connection *connection, bool paused)
{
    if (!connection)
        return;
    connection->paused = paused;
    update_events(connection);
}
