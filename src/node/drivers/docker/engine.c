#include "node/drivers/docker/engine.h"

#include "base/file.h"
#include "base/log.h"
#include "net/url.h"
#include "node/drivers/backend.h"

#include <endian.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* The minor number of the newest API that we know. An engine that has dropped it is asked in its oldest.
     */
    PREFERRED_API = 44,
    FRAME_HEADER_BYTES = 8,
    /* Each container holds two: one for its exit and one for its logs. */
    MAX_CONNECTIONS = 1 << 16,
    AT_EXIT_WAIT_MILLISECONDS = 2000,
};
#define FIRST_RETRY (100 * MILLISECOND)
#define RETRY_WHILE_AWAITED SECOND
#define RETRY_AT_REST (30 * SECOND)
#define CALL_TIMEOUT (5 * MINUTE)

static struct {
    char *endpoint;
    const char *socket_path; /* Within `endpoint`; NULL for TCP. */
    struct url url;
    struct tls *tls;
    struct http_client *client;
    void (*came_up)(void);

    bool up, was_ever_up, complained;
    char *problem;
    int api_minor;
    struct strmap attributes; /* Being gathered. */
    struct http_call
        *call; /* A step of the search or, once up, the stream whose end tells us that it has gone. */
    struct timer retry;
    nanos retry_delay;
    struct fd_watch socket_folder;
    struct list waiters;
} engine;

static void search(struct timer *timer);

static void stop_watching_folder(void)
{
    int fd = engine.socket_folder.event ? engine.socket_folder.fd : -1;
    fd_watch_stop(&engine.socket_folder);
    close_fd(&fd);
}

static void on_folder_changed(struct fd_watch *watch, UNUSED unsigned events)
{
    _Alignas(struct inotify_event) char changes[4096];
    ssize_t len = read(watch->fd, changes, sizeof changes);
    const struct inotify_event *change;
    for (ssize_t at = 0; at < len; at += (ssize_t)(sizeof *change + change->len)) {
        change = (const void *)(changes + at);
        if (change->len == 0 || text_equal(change->name, strrchr(engine.socket_path, '/') + 1)) {
            engine.retry_delay = FIRST_RETRY;
            if (!engine.call)
                timer_set(&engine.retry, 0, search);
        }
    }
}

/* True if the socket's arrival will wake us. */
static bool watch_folder(void)
{
    if (!engine.socket_path || engine.socket_folder.event)
        return engine.socket_path != NULL;
    AUTO(free_text) char *path = text_dup(engine.socket_path);
    AUTO(close_fd) int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0 || inotify_add_watch(fd, dirname(path), IN_CREATE | IN_MOVED_TO) < 0)
        return false;
    fd_watch_start(&engine.socket_folder, take_fd(&fd), FD_READABLE, on_folder_changed);
    return true;
}

static void go_down(const struct error *err)
{
    /* With its folder watched and no socket in it, there is nothing to try until one appears. */
    struct stat file;
    bool is_absent = watch_folder() && lstat(engine.socket_path, &file) < 0;
    nanos longest = list_first(&engine.waiters) ? RETRY_WHILE_AWAITED : RETRY_AT_REST;
    if (!is_absent || engine.was_ever_up)
        timer_set_after(&engine.retry, MIN(engine.retry_delay, longest), search);
    engine.retry_delay = MIN(2 * engine.retry_delay, RETRY_AT_REST);
    engine.up = false;
    strmap_clear(&engine.attributes);
    if (engine.complained)
        return;

    engine.complained = true;
    text_replace(&engine.problem,
                 text_format("Docker is unreachable at %s: %s", engine.endpoint, err->message));
    log_at(is_absent && !engine.was_ever_up ? LOG_INFO : LOG_WARN, "drivers",
           "%s; docker tasks cannot start here until it answers", engine.problem);
    driver_set_status("docker", engine.was_ever_up, engine.problem, &engine.attributes);
}

static void on_watching(UNUSED const struct http_response *response, UNUSED void *context)
{
    log_info("drivers", "using Docker %s at %s, with API version 1.%d",
             strmap_get(&engine.attributes, "driver.docker.version"), engine.endpoint, engine.api_minor);
    engine.up = engine.was_ever_up = true;
    engine.complained = false;
    engine.retry_delay = FIRST_RETRY;
    timer_stop(&engine.retry);
    stop_watching_folder();
    driver_set_status("docker", true, NULL, &engine.attributes);
    for (struct engine_waiter *waiter; (waiter = list_head(&engine.waiters, struct engine_waiter, link));) {
        link_remove(&waiter->link);
        waiter->ready(waiter);
    }
    engine.came_up();
}

static void ignore_event(UNUSED const char *data, UNUSED size_t len, UNUSED void *context)
{
}

static void on_watch_ended(struct http_response *response, const struct net_failure *failure,
                           UNUSED void *context)
{
    engine.call = NULL;
    struct error err;
    if (engine.up || engine_check(response, failure, &err) == 0)
        error_set(&err, "it has stopped");
    go_down(&err);
}

/* Clears the handle of the call that has ended. A reply that is of no use leaves `out` null. */
static bool read_step(const struct http_response *response, const struct net_failure *failure,
                      struct value *out)
{
    engine.call = NULL;
    if (failure)
        go_down(&failure->error);
    else
        engine_decode(response, NULL, &type_value, out, NULL);
    return !failure;
}

static void on_bridge(struct http_response *response, const struct net_failure *failure, UNUSED void *context)
{
    AUTO(value_clear) struct value bridge = {0};
    if (!read_step(response, failure, &bridge))
        return;
    const struct value *ranges = value_get(value_get(&bridge, "IPAM"), "Config");
    const char *gateway = ranges && ranges->kind == VALUE_LIST && ranges->list.len > 0
                              ? value_get_string(ranges->list.items, "Gateway")
                              : NULL;
    if (gateway)
        strmap_set(&engine.attributes, "driver.docker.bridge_ip", gateway);

    static const struct http_stream_handler handler = {on_watching, ignore_event, on_watch_ended};
    AUTO(buf_clear) struct buf target = {0};
    buf_add_text(&target, "/events");
    http_add_query(&target, "filters", "{\"type\":[\"daemon\"]}");
    engine.call = engine_stream(&(struct http_call_options){.target = target.data, .timeout = 30 * SECOND},
                                &handler, NULL);
}

static void on_info(struct http_response *response, const struct net_failure *failure, UNUSED void *context)
{
    AUTO(value_clear) struct value info = {0};
    if (!read_step(response, failure, &info))
        return;
    const struct value *runtimes = value_get(&info, "Runtimes");
    AUTO(strlist_clear) struct strlist names = {0};
    for (size_t i = 0; runtimes && runtimes->kind == VALUE_OBJECT && i < runtimes->object.len; i++)
        strlist_add(&names, runtimes->object.items[i].key);
    *map_put(&engine.attributes, "driver.docker.runtimes") = strlist_join(&names, ",");
    engine.call = engine_callf(on_bridge, NULL, "GET", "/networks/bridge");
}

static int minor_of(const char *version)
{
    int64_t minor;
    return text_to_int(text_after(version, "1."), &minor) && minor > 0 && minor < 1000 ? (int)minor : 0;
}

static void on_version(struct http_response *response, const struct net_failure *failure,
                       UNUSED void *context)
{
    engine.call = NULL;
    AUTO(value_clear) struct value version = {0};
    struct error err;
    int result = engine_decode(response, failure, &type_value, &version, &err);
    int newest = minor_of(value_get_string(&version, "ApiVersion"));
    if (result == 0 && newest == 0)
        result = error_set(&err, "what answers there names no API version that we understand");
    if (result < 0) {
        go_down(&err);
        return;
    }
    engine.api_minor = MAX(MIN(newest, PREFERRED_API), minor_of(value_get_string(&version, "MinAPIVersion")));

    const struct docker_plugin *plugin = &driver_host.plugins.docker;
    strmap_set(&engine.attributes, "driver.docker", "1");
    strmap_set(&engine.attributes, "driver.docker.version",
               text_or_empty(value_get_string(&version, "Version")));
    strmap_set(&engine.attributes, "driver.docker.os_type", text_or_empty(value_get_string(&version, "Os")));
    if (plugin->allow_privileged)
        strmap_set(&engine.attributes, "driver.docker.privileged.enabled", "true");
    if (plugin->volumes.enabled)
        strmap_set(&engine.attributes, "driver.docker.volumes.enabled", "true");
    if (plugin->pids_limit > 0)
        strmap_setf(&engine.attributes, "driver.docker.pids.limit", "%lld", (long long)plugin->pids_limit);
    engine.call = engine_callf(on_info, NULL, "GET", "/info");
}

static void search(UNUSED struct timer *timer)
{
    if (!engine.call)
        engine.call = http_call_start(engine.client, &(struct http_call_options){.target = "/version"},
                                      on_version, NULL);
}

/* The plugin's settings, or else the variables that the docker command reads. */
static int load_tls(const struct docker_plugin *plugin, struct error *err)
{
    bool from_environment = text_is_empty(plugin->endpoint) && !text_is_empty(getenv("DOCKER_TLS_VERIFY"));
    AUTO(free_text) char *home = text_format("%s/.docker", text_or_empty(getenv("HOME")));
    const char *folder = text_or(getenv("DOCKER_CERT_PATH"), home);
    AUTO(free_text) char *ca = from_environment ? text_format("%s/ca.pem", folder) : text_dup(plugin->tls.ca);
    AUTO(free_text)
    char *cert = from_environment ? text_format("%s/cert.pem", folder) : text_dup(plugin->tls.cert);
    AUTO(free_text)
    char *key = from_environment ? text_format("%s/key.pem", folder) : text_dup(plugin->tls.key);
    if (text_is_empty(ca) && text_is_empty(cert) && !text_starts_with(engine.endpoint, "https://"))
        return 0;
    engine.tls =
        tls_client_new(&(struct tls_options){.ca_file = ca, .cert_file = cert, .key_file = key}, err);
    return engine.tls ? 0 : -1;
}

static int make_client(struct error *err)
{
    AUTO(free_text) char *address = text_dup(engine.endpoint);
    if (text_starts_with(engine.endpoint, "unix:///")) {
        engine.socket_path = text_after(engine.endpoint, "unix://");
    } else {
        const char *scheme_end = strstr(engine.endpoint, "://");
        if (text_starts_with(engine.endpoint, "ssh://") || text_starts_with(engine.endpoint, "unix:"))
            return error_set(err, "use unix:///absolute/path or tcp://host:port");
        if (load_tls(&driver_host.plugins.docker, err) < 0)
            return -1;
        text_replace(&address, text_format("%s://%s", engine.tls ? "https" : "http",
                                           scheme_end ? scheme_end + 3 : engine.endpoint));
        if (url_parse(address, &engine.url, err) < 0)
            return -1;
    }
    engine.client = http_client_new(&(struct http_client_options){.address = address,
                                                                  .tls = engine.tls,
                                                                  .max_connections = MAX_CONNECTIONS},
                                    err);
    return engine.client ? 0 : -1;
}

int engine_open(void (*came_up)(void), struct error *err)
{
    const char *configured = driver_host.plugins.docker.endpoint;
    engine.endpoint =
        text_dup(text_or(configured, text_or(getenv("DOCKER_HOST"), "unix:///var/run/docker.sock")));
    engine.came_up = came_up;
    engine.retry_delay = FIRST_RETRY;
    engine.problem = text_dup("Docker has not answered yet");
    if (make_client(err) == 0) {
        driver_set_status("docker", false, engine.problem, &engine.attributes);
        timer_set(&engine.retry, 0, search);
        return 0;
    }
    error_wrap(err, "Docker's endpoint \"%s\"", engine.endpoint);
    if (!text_is_empty(configured))
        return -1;
    /* A DOCKER_HOST that was meant for another program must not stop the agent. */
    log_warn("drivers", "%s", err->message);
    text_set(&engine.problem, err->message);
    driver_set_status("docker", false, engine.problem, &engine.attributes);
    return 0;
}

void engine_close(void)
{
    timer_stop(&engine.retry);
    stop_watching_folder();
    http_client_free(engine.client);
    tls_unref(engine.tls);
    url_clear(&engine.url);
    strmap_clear(&engine.attributes);
    free(engine.endpoint);
    free(engine.problem);
    memset(&engine, 0, sizeof engine);
}

bool engine_is_up(void)
{
    return engine.up;
}

const char *engine_problem(void)
{
    return engine.problem;
}

void engine_wait(struct engine_waiter *waiter, void (*ready)(struct engine_waiter *))
{
    waiter->ready = ready;
    link_remove(&waiter->link);
    list_append(&engine.waiters, &waiter->link);
    if (timer_is_set(&engine.retry) && engine.retry.deadline > clock_monotonic() + RETRY_WHILE_AWAITED)
        timer_set(&engine.retry, 0, search);
}

static char *versioned(const char *target)
{
    return text_format("/v1.%d%s", engine.api_minor, target);
}

static void ignore_reply(UNUSED struct http_response *response, UNUSED const struct net_failure *failure,
                         UNUSED void *context)
{
}

struct http_call *engine_call(const struct http_call_options *options, http_done *done, void *context)
{
    AUTO(free_text) char *target = versioned(options->target);
    struct http_call_options call = *options;
    call.target = target;
    call.timeout = call.timeout ? call.timeout : CALL_TIMEOUT;
    return http_call_start(engine.client, &call, done ? done : ignore_reply, context);
}

struct http_call *engine_stream(const struct http_call_options *options,
                                const struct http_stream_handler *handler, void *context)
{
    AUTO(free_text) char *target = versioned(options->target);
    struct http_call_options call = *options;
    call.target = target;
    call.timeout = call.timeout ? call.timeout : NANOS_NEVER;
    call.long_lived = true;
    return http_call_stream(engine.client, &call, handler, context);
}

struct http_call *engine_callf(http_done *done, void *context, const char *method, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *target = text_vformat(format, args);
    va_end(args);
    return engine_call(&(struct http_call_options){.method = method, .target = target}, done, context);
}

int engine_check(const struct http_response *response, const struct net_failure *failure, struct error *err)
{
    if (failure)
        return error_of_kind(err, ERROR_UNAVAILABLE, "%s", failure->error.message);
    if (response->status < 300 || response->status == 304)
        return 0;
    AUTO(value_clear) struct value body = {0};
    json_decode(&type_value, buf_text(&response->body), response->body.len, JSON_FROM_PEER, &body, NULL);
    enum error_kind kind = response->status == 404   ? ERROR_NOT_FOUND
                           : response->status == 409 ? ERROR_CONFLICT
                                                     : ERROR_FAILED;
    const char *message = value_get_string(&body, "message");
    return message
               ? error_of_kind(err, kind, "%s", message)
               : error_of_kind(err, kind, "status %d: %.200s", response->status, buf_text(&response->body));
}

int engine_decode(const struct http_response *response, const struct net_failure *failure,
                  const struct type *type, void *out, struct error *err)
{
    if (engine_check(response, failure, err) < 0)
        return -1;
    if (json_decode(type, buf_text(&response->body), response->body.len, JSON_FROM_PEER, out, err) == 0)
        return 0;
    if (err)
        err->kind = ERROR_FAILED;
    return error_wrap(err, "Docker's reply");
}

static char *request_head(const char *method, const char *target, uint64_t body_len)
{
    return text_format("%s /v1.%d%s HTTP/1.0\r\nHost: docker\r\nContent-Length: %llu\r\n\r\n", method,
                       engine.api_minor, target, (unsigned long long)body_len);
}

struct stream *engine_upload(const char *target, uint64_t body_len, const struct stream_handler *handler,
                             void *context)
{
    struct stream_target peer = {.unix_path = engine.socket_path,
                                 .host = engine.url.host,
                                 .port = engine.url.port,
                                 .tls = engine.tls,
                                 .timeout = 10 * SECOND};
    struct stream *stream = stream_connect(&peer, handler, context);
    AUTO(free_text) char *head = request_head("POST", target, body_len);
    stream_write(stream, head, strlen(head));
    return stream;
}

void engine_call_at_exit(const char *method, const char *target)
{
    if (!engine.up || !engine.socket_path)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", engine.socket_path);
    AUTO(free_text) char *head = request_head(method, target, 0);
    AUTO(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        file_write_all(fd, head, strlen(head), NULL) == 0)
        engine.up = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, AT_EXIT_WAIT_MILLISECONDS) > 0;
}

size_t engine_next_frame(const char *data, size_t len, struct engine_frame *frame)
{
    uint32_t length;
    if (len < FRAME_HEADER_BYTES)
        return 0;
    memcpy(&length, data + FRAME_HEADER_BYTES - sizeof length, sizeof length);
    length = be32toh(length);
    if (len - FRAME_HEADER_BYTES < length)
        return 0;
    *frame = (struct engine_frame){data[0], data + FRAME_HEADER_BYTES, length};
    return FRAME_HEADER_BYTES + (size_t)length;
}
