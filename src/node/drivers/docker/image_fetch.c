/* Pulls, loads and imports. The engine reports on all three as lines of JSON, and a failure after the
 * first of them is one more line in a reply whose status was 200. */
#include "node/drivers/docker/images.h"

#include "base/file.h"
#include "base/log.h"
#include "node/drivers/backend.h"
#include "node/drivers/docker/credentials.h"
#include "node/drivers/docker/engine.h"
#include "node/drivers/docker/image_name.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PULL_ATTEMPTS = 3,
    UPLOAD_PIECE_BYTES = 256 * 1024,
    EMPTY_TAR_BYTES = 1024,
};
#define RETRY_DELAY SECOND
#define FIRST_PROGRESS_REPORT (10 * SECOND)
#define LATER_PROGRESS_REPORTS (2 * MINUTE)

struct layer {
    int64_t received, size;
    bool complete;
};

struct image_fetch {
    struct link link;
    struct image_source source;
    struct image_name name;
    struct list requests;
    bool ending; /* Its requests are being told. */

    struct credentials_search credentials;
    char *auth_header;
    int attempts;
    struct http_call *call;
    struct stream *upload;
    int archive_fd;
    struct buf line;
    struct error failure; /* That a line reported. */
    MAP(struct layer) layers;
    struct timer next_step, report;
};

#define AT(member) offsetof(struct image_source, member)
static const struct field image_source_fields[] = {
    {"Reference", NULL, &type_string, AT(reference)},
    {"ArchiveFolder", NULL, &type_string, AT(archive_folder)},
    {"Archive", NULL, &type_string, AT(archive)},
    {"AlwaysFetch", NULL, &type_bool, AT(always_fetch)},
    {"AuthSoftFail", NULL, &type_bool, AT(auth_soft_fail)},
    {"IsEmpty", NULL, &type_bool, AT(is_empty)},
    {"Timeout", NULL, &type_int, AT(timeout)},
    {"Auth", NULL, &type_docker_auth, AT(auth)},
    {0},
};
#undef AT
const struct type type_image_source = STRUCT_TYPE(struct image_source, image_source_fields);

static struct list fetches;

static void pull(struct timer *timer);

static void free_fetch(struct image_fetch *fetch)
{
    link_remove(&fetch->link);
    timer_stop(&fetch->next_step);
    timer_stop(&fetch->report);
    http_call_cancel(fetch->call);
    stream_free(fetch->upload);
    close_fd(&fetch->archive_fd);
    credentials_search_clear(&fetch->credentials);
    type_clear(&type_image_source, &fetch->source);
    image_name_clear(&fetch->name);
    map_clear(&fetch->layers);
    buf_clear(&fetch->line);
    free(fetch->auth_header);
    free(fetch);
}

void image_request_cancel(struct image_request *request)
{
    struct image_fetch *fetch = TAKE(request->fetch);
    timer_stop(&request->timeout);
    link_remove(&request->link);
    if (fetch && !fetch->ending && !list_first(&fetch->requests))
        free_fetch(fetch);
}

static void describe_failure(const struct image_source *source, const char *cause, struct error *err)
{
    error_set(err, "Failed to %s `%s`: %s",
              source->archive    ? "load"
              : source->is_empty ? "import"
                                 : "pull",
              source->reference, cause);
}

/* `cause` is NULL for success. */
static void finish(struct image_fetch *fetch, const char *cause)
{
    struct error err;
    if (cause)
        describe_failure(&fetch->source, cause, &err);
    fetch->ending = true;
    link_remove(&fetch->link);
    for (struct image_request *request;
         (request = list_head(&fetch->requests, struct image_request, link));) {
        image_request_cancel(request);
        request->done(request, cause ? &err : NULL);
    }
    free_fetch(fetch);
}

static void tell_progress(struct image_fetch *fetch, const char *message)
{
    /* A callback may cancel any request, so each is moved back before it is told. */
    struct list untold = {0};
    list_each (request, &fetch->requests, struct image_request, link) {
        link_remove(&request->link);
        list_append(&untold, &request->link);
    }
    fetch->ending = true;
    for (struct image_request *request; (request = list_head(&untold, struct image_request, link));) {
        link_remove(&request->link);
        list_append(&fetch->requests, &request->link);
        request->progress(request, message);
    }
    fetch->ending = false;
    if (!list_first(&fetch->requests))
        free_fetch(fetch);
}

static void report_progress(struct timer *timer)
{
    struct image_fetch *fetch = CONTAINER_OF(timer, struct image_fetch, report);
    size_t complete = 0;
    double received = 0, size = 0;
    vec_each (layer, &fetch->layers) {
        complete += layer->value.complete;
        received += (double)(layer->value.complete ? layer->value.size : layer->value.received) / (1 << 20);
        size += (double)layer->value.size / (1 << 20);
    }
    timer_set_after(timer, LATER_PROGRESS_REPORTS, report_progress);
    AUTO(free_text)
    char *message = text_format("Docker image pull progress: Pulled %zu/%zu (%.1f MiB/%.1f MiB) layers",
                                complete, fetch->layers.len, received, size);
    tell_progress(fetch, message);
}

static int64_t integer_in(const struct value *object, const char *key)
{
    const struct value *member = value_get(object, key);
    return member && member->kind == VALUE_INT ? member->integer : 0;
}

static void take_line(struct image_fetch *fetch, const char *text, size_t len)
{
    AUTO(value_clear) struct value line = {0};
    json_decode(&type_value, text, len, JSON_FROM_PEER, &line, NULL);
    const char *failure = text_or(value_get_string(value_get(&line, "errorDetail"), "message"),
                                  value_get_string(&line, "error"));
    const char *status = value_get_string(&line, "status"), *id = value_get_string(&line, "id");
    const struct value *detail = value_get(&line, "progressDetail");
    if (failure || (failure = value_get_string(&line, "message")))
        error_set(&fetch->failure, "%s", failure);
    if (!id || !detail)
        return;
    struct layer *layer = map_put(&fetch->layers, id);
    if (text_equal(status, "Downloading"))
        *layer = (struct layer){integer_in(detail, "current"), integer_in(detail, "total")};
    else if (text_equal(status, "Download complete") || text_equal(status, "Pull complete") ||
             text_equal(status, "Already exists"))
        layer->complete = true;
}

static void take_text(struct image_fetch *fetch, const char *data, size_t len)
{
    buf_add(&fetch->line, data, len);
    for (const char *end; (end = memchr(fetch->line.data, '\n', fetch->line.len));) {
        size_t line_len = (size_t)(end - fetch->line.data) + 1;
        take_line(fetch, fetch->line.data, line_len);
        buf_consume(&fetch->line, line_len);
    }
}

static bool is_worth_retrying(const struct error *err)
{
    static const char *const lasting[] = {"unauthorized",      "denied",           "no basic auth",
                                          "not found",         "manifest unknown", "no matching manifest",
                                          "invalid reference", "toomanyrequests"};
    for (size_t i = 0; i < ARRAY_LEN(lasting); i++)
        if (strcasestr(err->message, lasting[i]))
            return false;
    return err->kind != ERROR_NOT_FOUND;
}

static void on_attempt_failed(struct image_fetch *fetch, const struct error *err)
{
    if (fetch->attempts < PULL_ATTEMPTS && is_worth_retrying(err)) {
        log_warn("drivers", "pulling %s again: %s", fetch->source.reference, err->message);
        timer_set_after(&fetch->next_step, fetch->attempts * RETRY_DELAY, pull);
    } else {
        finish(fetch, err->message);
    }
}

static void on_silence(struct timer *timer)
{
    struct image_fetch *fetch = CONTAINER_OF(timer, struct image_fetch, next_step);
    http_call_cancel(TAKE(fetch->call));
    struct error err;
    error_set(&err, "no progress for %s (pull_activity_timeout)",
              duration_text(driver_host.plugins.docker.pull_activity_timeout).text);
    on_attempt_failed(fetch, &err);
}

static void on_pull_data(const char *data, size_t len, void *context)
{
    struct image_fetch *fetch = context;
    timer_set_after(&fetch->next_step, driver_host.plugins.docker.pull_activity_timeout, on_silence);
    take_text(fetch, data, len);
}

static void on_pull_ended(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct image_fetch *fetch = context;
    fetch->call = NULL;
    struct error err = fetch->failure;
    if (*err.message || engine_check(response, failure, &err) < 0)
        on_attempt_failed(fetch, &err);
    else
        finish(fetch, NULL);
}

static void pull(struct timer *timer)
{
    static const struct http_stream_handler handler = {.data = on_pull_data, .done = on_pull_ended};
    static const char empty_tar[EMPTY_TAR_BYTES];
    struct image_fetch *fetch = CONTAINER_OF(timer, struct image_fetch, next_step);
    fetch->attempts++;
    fetch->failure = (struct error){0};
    buf_truncate(&fetch->line, 0);

    AUTO(buf_clear) struct buf target = {0};
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    struct http_call_options options = {.method = "POST", .headers = &headers};
    buf_add_text(&target, "/images/create");
    http_add_query(&target, fetch->source.is_empty ? "repo" : "fromImage", fetch->name.repository);
    http_add_query(&target, "tag", fetch->name.tag);
    if (fetch->source.is_empty) {
        http_add_query(&target, "fromSrc", "-");
        options.content_type = "application/x-tar";
        options.body = empty_tar;
        options.body_len = sizeof empty_tar;
    }
    if (fetch->auth_header)
        http_pairs_add(&headers, "X-Registry-Auth", fetch->auth_header);
    options.target = target.data;
    fetch->call = engine_stream(&options, &handler, fetch);
    timer_set_after(timer, driver_host.plugins.docker.pull_activity_timeout, on_silence);
}

static void on_credentials(struct credentials_search *search, const char *header, const struct error *err)
{
    struct image_fetch *fetch = CONTAINER_OF(search, struct image_fetch, credentials);
    if (err && !fetch->source.auth_soft_fail) {
        AUTO(free_text)
        char *cause =
            text_format("find credentials: %s (auth_soft_fail = true goes on without)", err->message);
        finish(fetch, cause);
        return;
    }
    if (err)
        log_warn("drivers", "pulling %s without credentials: %s", fetch->source.reference, err->message);
    fetch->auth_header = text_dup(header);
    timer_set_after(&fetch->report, FIRST_PROGRESS_REPORT, report_progress);
    timer_set(&fetch->next_step, 0, pull);
}

static void upload_more(struct stream *stream, void *context)
{
    struct image_fetch *fetch = context;
    if (fetch->archive_fd < 0)
        return;
    AUTO(free_text) char *piece = mem_alloc(1, UPLOAD_PIECE_BYTES);
    ssize_t got = read(fetch->archive_fd, piece, UPLOAD_PIECE_BYTES);
    if (got > 0)
        stream_write(stream, piece, (size_t)got);
    else
        close_fd(&fetch->archive_fd);
}

static void on_upload_ended(struct stream *stream, const struct net_failure *failure, void *context)
{
    struct image_fetch *fetch = context;
    size_t len;
    const char *reply = stream_input(stream, &len);
    bool accepted = len > strlen("HTTP/1.0 2") && reply[strlen("HTTP/1.0 ")] == '2';
    if (len > 0)
        take_text(fetch, reply, len); /* The head's lines are no JSON, and are passed over. */
    if (*fetch->failure.message)
        finish(fetch, fetch->failure.message);
    else
        finish(fetch, accepted ? NULL : failure ? failure->error.message : "Docker refused the archive");
}

static void load(struct image_fetch *fetch)
{
    static const struct stream_handler handler = {.drained = upload_more, .closed = on_upload_ended};
    struct error err;
    struct stat file;
    AUTO(close_fd) int folder = open(fetch->source.archive_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    fetch->archive_fd = file_open_beneath(folder, fetch->source.archive, O_RDONLY | O_NONBLOCK, 0, &err);
    if (fetch->archive_fd < 0)
        finish(fetch, err.message);
    else if (fstat(fetch->archive_fd, &file) < 0 || !S_ISREG(file.st_mode))
        finish(fetch, "`load` does not name a file");
    else
        fetch->upload = engine_upload("/images/load?quiet=1", (uint64_t)file.st_size, &handler, fetch);
}

static void begin(struct timer *timer)
{
    struct image_fetch *fetch = CONTAINER_OF(timer, struct image_fetch, next_step);
    if (fetch->source.archive)
        load(fetch);
    else if (fetch->source.is_empty)
        pull(timer);
    else
        credentials_find(&fetch->credentials, fetch->name.registry, &fetch->source.auth);
}

/* Credentials count: a job without them must not get an image by joining another's pull. */
static bool is_same_fetch(const struct image_source *a, const struct image_source *b)
{
    struct image_source like_a = *b;
    like_a.timeout = a->timeout;
    like_a.always_fetch = a->always_fetch;
    return type_equal(&type_image_source, a, &like_a);
}

static struct image_fetch *fetch_for(const struct image_source *source)
{
    list_each (fetch, &fetches, struct image_fetch, link)
        if (is_same_fetch(&fetch->source, source))
            return fetch;
    struct image_fetch *fetch = NEW(struct image_fetch);
    fetch->archive_fd = -1;
    fetch->credentials.done = on_credentials;
    type_copy(&type_image_source, &fetch->source, source);
    image_name_parse(source->reference, &fetch->name);
    list_append(&fetches, &fetch->link);
    timer_set(&fetch->next_step, 0, begin);
    return fetch;
}

static void on_timeout(struct timer *timer)
{
    struct image_request *request = CONTAINER_OF(timer, struct image_request, timeout);
    struct error err;
    describe_failure(&request->fetch->source, "it took longer than image_pull_timeout", &err);
    image_request_cancel(request);
    request->done(request, &err);
}

void image_request_start(struct image_request *request, const struct image_source *source)
{
    request->fetch = fetch_for(source);
    list_append(&request->fetch->requests, &request->link);
    timer_set_after(&request->timeout, source->timeout, on_timeout);
}
