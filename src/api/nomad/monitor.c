/* /v1/agent/monitor: the agent's log as it is written, at a level of the caller's choice. */
#include "api/guard.h"
#include "api/nomad/api.h"
#include "base/log.h"
#include "net/loop.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define HEARTBEAT (10 * SECOND)

enum {
    MONITOR_MAX_UNSENT_BYTES = 4 * 1024 * 1024
};

struct monitor {
    struct http_request *request;
    bool is_plain, as_json;
    struct log_tap tap;
    struct fd_watch news; /* An eventfd, since any thread may log. */
    struct timer heartbeat;

    pthread_mutex_t lock; /* Over the rest. */
    struct buf unsent;
    bool has_overflowed;
};

static void monitor_free(void *context)
{
    struct monitor *self = context;
    log_tap_remove(&self->tap);
    fd_watch_stop(&self->news);
    close(self->news.fd);
    timer_stop(&self->heartbeat);
    pthread_mutex_destroy(&self->lock);
    buf_clear(&self->unsent);
    free(self);
}

static void on_entry(struct log_tap *tap, const struct log_entry *entry)
{
    struct monitor *self = CONTAINER_OF(tap, struct monitor, tap);
    pthread_mutex_lock(&self->lock);
    bool was_empty = self->unsent.len == 0;
    if (!self->has_overflowed)
        log_format(entry, self->as_json, &self->unsent);
    self->has_overflowed |= self->unsent.len > MONITOR_MAX_UNSENT_BYTES;
    if (self->has_overflowed)
        buf_clear(&self->unsent);
    if (was_empty || self->has_overflowed)
        eventfd_write(self->news.fd, 1);
    pthread_mutex_unlock(&self->lock);
}

static void send_lines(const struct monitor *self, const struct buf *lines)
{
    if (self->is_plain || lines->len == 0) {
        http_stream_write(self->request, lines->data, lines->len);
        return;
    }
    AUTO(buf_clear) struct buf frame = {0};
    struct json_writer json = {.out = &frame};
    json_begin_object(&json);
    json_base64(json_key(&json, "Data"), lines->data, lines->len);
    json_string(json_key(&json, "FileEvent"), "log");
    json_end_object(&json);
    buf_add_char(&frame, '\n');
    http_stream_write(self->request, frame.data, frame.len);
}

/* As a line of the log, which is all that a client shows. */
static void end_with(struct monitor *self, const char *reason)
{
    AUTO(buf_clear) struct buf line = {0};
    log_format(&(struct log_entry){clock_wall(), LOG_ERROR, "monitor", reason}, self->as_json, &line);
    send_lines(self, &line);
    http_stream_end(self->request);
    monitor_free(self);
}

static void pump(void *context)
{
    struct monitor *self = context;
    AUTO(buf_clear) struct buf lines = {0};
    pthread_mutex_lock(&self->lock);
    bool has_overflowed = self->has_overflowed;
    if (http_stream_has_room(self->request)) {
        lines = self->unsent;
        self->unsent = (struct buf){0};
    }
    pthread_mutex_unlock(&self->lock);

    struct error refusal;
    if (guard_reconsider(self->request, &refusal) < 0)
        end_with(self, refusal.message);
    else if (has_overflowed)
        end_with(self, "this reader was too slow, and has been dropped");
    else
        send_lines(self, &lines);
}

static void on_news(struct fd_watch *watch, UNUSED unsigned events)
{
    eventfd_read(watch->fd, &(eventfd_t){0});
    pump(CONTAINER_OF(watch, struct monitor, news));
}

static void beat(struct timer *timer)
{
    struct monitor *self = CONTAINER_OF(timer, struct monitor, heartbeat);
    timer_set_after(timer, HEARTBEAT, beat);
    if (!self->is_plain && http_stream_has_room(self->request))
        http_stream_write(self->request, "{}\n", 3);
    pump(self);
}

static int read_query(const struct http_request *request, struct monitor *self, struct error *err)
{
    const char *level = text_or(http_query(request, "log_level"), "info");
    if (!log_level_parse(level, &self->tap.level))
        return error_of_kind(err, ERROR_INVALID, "Unknown log level: %s", level);
    if (!text_is_empty(http_query(request, "node_id")) && !text_is_empty(http_query(request, "server_id")))
        return error_of_kind(err, ERROR_INVALID, "Cannot target node and server simultaneously");
    if (http_query_as(request, "log_json", &type_bool, &self->as_json, err) < 0)
        return -1;
    return http_query_as(request, "plain", &type_bool, &self->is_plain, err);
}

static void serve_monitor(struct http_request *request, UNUSED void *context)
{
    struct monitor asked = {request, .tap.take = on_entry, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error err;
    if (read_query(request, &asked, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        http_reply_text(request, 503, "cannot follow the log: %s", strerror(errno));
        return;
    }
    struct monitor *self = mem_dup(&asked, sizeof asked);
    fd_watch_start(&self->news, fd, FD_READABLE, on_news);
    timer_set_after(&self->heartbeat, HEARTBEAT, beat);
    log_tap_add(&self->tap);
    http_set_header(request, "X-Content-Type-Options", "nosniff");
    http_stream_start(request, 200, self->is_plain ? "text/plain; charset=utf-8" : "application/json", pump,
                      monitor_free, self);
    log_debug("monitor", "%s follows the log at level %s", text_or(ip_text(&request->peer).text, "a caller"),
              log_level_name(self->tap.level));
}

const struct route monitor_routes[] = {
    {METHOD_GET, "/v1/agent/monitor", MAY_READ_AGENT, serve_monitor},
    {0},
};
