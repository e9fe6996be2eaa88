#include "node/drivers/docker/container_logs.h"

#include "base/file.h"
#include "base/log.h"
#include "net/workers.h"
#include "node/drivers/backend.h"
#include "node/drivers/docker/engine.h"
#include "node/drivers/docker/log_cursor.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    CHECKPOINT_VERSION = 1,
    /* Always this long, so that one write replaces it whole. */
    CHECKPOINT_BYTES = 512,
    BACKLOG_MAX_BYTES = 256 * 1024,
    /* To find a time, the engine parses its log from the start, unless it is asked for the last lines only.
     */
    TAIL_LINES = 2000,
};
#define RETRY_DELAY (500 * MILLISECOND)

struct stream_checkpoint {
    struct log_position position;
    int64_t index, size;
};

struct checkpoint {
    int64_t version;
    struct stream_checkpoint streams[2];
};

#define AT(member) offsetof(struct log_position, member)
static const struct field log_position_fields[] = {
    {"Time", NULL, &type_int, AT(time)},
    {"BytesAtTime", NULL, &type_int, AT(bytes_at_time)},
    {"Surplus", NULL, &type_int, AT(surplus)},
    {0},
};
#undef AT
static const struct type type_log_position = STRUCT_TYPE(struct log_position, log_position_fields);

#define AT(member) offsetof(struct stream_checkpoint, member)
static const struct field stream_checkpoint_fields[] = {
    {"Position", NULL, &type_log_position, AT(position)},
    {"Index", NULL, &type_int, AT(index)},
    {"Size", NULL, &type_int, AT(size)},
    {0},
};
#undef AT
static const struct type type_stream_checkpoint =
    STRUCT_TYPE(struct stream_checkpoint, stream_checkpoint_fields);

#define AT(member) offsetof(struct checkpoint, member)
static const struct field checkpoint_fields[] = {
    {"Version", NULL, &type_int, AT(version)},
    {"Stdout", NULL, &type_stream_checkpoint, AT(streams[0])},
    {"Stderr", NULL, &type_stream_checkpoint, AT(streams[1])},
    {0},
};
#undef AT
static const struct type type_checkpoint = STRUCT_TYPE(struct checkpoint, checkpoint_fields);

/* The worker's alone, while a job is out. */
struct log_files {
    struct log_settings settings;
    char *checkpoint_path;
    struct checkpoint checkpoint;
    struct rotated_log streams[2];
    struct buf batch[2];
    bool located, failing;
};

struct container_logs {
    char *container_id;
    struct log_cursor cursor;
    struct http_call *call;
    bool paused, following, reading_rest, read_all;
    struct timer retry;
    void (*done)(void *context);
    void *context;

    struct work work;
    bool working, ready, freed, forget;
    struct log_files files;
};

static char *checkpoint_folder(void)
{
    return text_format("%s/containers", driver_host.state_dir);
}

static int save_checkpoint(struct log_files *files, struct error *err)
{
    files->checkpoint.version = CHECKPOINT_VERSION;
    for (size_t i = 0; i < ARRAY_LEN(files->streams); i++) {
        files->checkpoint.streams[i].index = files->streams[i].index;
        files->checkpoint.streams[i].size = files->streams[i].size;
    }
    AUTO(buf_clear) struct buf text = {0};
    json_encode(&type_checkpoint, &files->checkpoint, JSON_INTERNAL, &text);
    buf_add_repeated(&text, ' ', CHECKPOINT_BYTES - text.len);
    AUTO(close_fd) int fd = open(files->checkpoint_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "open \"%s\"", files->checkpoint_path)
                  : file_write_all(fd, text.data, text.len, err);
}

static int locate(struct log_files *files, struct error *err)
{
    files->located = true;
    AUTO(buf_clear) struct buf text = {0};
    bool resumed = file_read(files->checkpoint_path, CHECKPOINT_BYTES, &text, NULL) == 0 &&
                   json_decode(&type_checkpoint, buf_text(&text), text.len, JSON_INTERNAL, &files->checkpoint,
                               NULL) == 0;
    if (files->checkpoint.version > CHECKPOINT_VERSION) {
        text_set(&files->checkpoint_path, "/dev/null");
        files->checkpoint = (struct checkpoint){0};
        return error_set(err, "a later version of muster has been collecting it, so some may be repeated");
    }
    for (size_t i = 0; i < ARRAY_LEN(files->streams); i++) {
        struct stream_checkpoint *saved = &files->checkpoint.streams[i];
        if (rotated_log_locate(&files->streams[i], err) < 0)
            return -1;
        if (resumed)
            saved->position.surplus += rotated_log_bytes_since(&files->streams[i], saved->index, saved->size);
    }
    return save_checkpoint(files, err);
}

static int write_batch(struct log_files *files, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < ARRAY_LEN(files->streams); i++) {
        result |= rotated_log_write(&files->streams[i], files->batch[i].data, files->batch[i].len, err);
        rotated_log_rest(&files->streams[i]);
        buf_clear(&files->batch[i]);
    }
    result |= save_checkpoint(files, err);
    /* Only now, since the files that the last checkpoint names had to stay measurable. */
    for (size_t i = 0; i < ARRAY_LEN(files->streams); i++)
        rotated_log_prune(&files->streams[i]);
    return result;
}

static void work_on_files(struct work *work)
{
    struct log_files *files = &CONTAINER_OF(work, struct container_logs, work)->files;
    struct error err;
    bool failed = (files->located ? write_batch(files, &err) : locate(files, &err)) < 0;
    if (failed && !files->failing)
        log_warn("drivers", "output of task \"%s\" in %s: %s", files->settings.task,
                 files->settings.alloc_dir, err.message);
    files->failing = failed;
}

static void destroy(struct container_logs *logs)
{
    if (logs->forget && !text_equal(logs->files.checkpoint_path, "/dev/null"))
        unlink(logs->files.checkpoint_path);
    type_clear(&type_log_settings, &logs->files.settings);
    buf_clear(&logs->files.batch[0]);
    buf_clear(&logs->files.batch[1]);
    log_cursor_clear(&logs->cursor);
    free(logs->files.checkpoint_path);
    free(logs->container_id);
    free(logs);
}

static void begin_reading(struct container_logs *logs, bool only_the_tail);
static void on_work_done(struct work *work);

static size_t backlog(const struct container_logs *logs)
{
    return logs->cursor.output[0].len + logs->cursor.output[1].len;
}

static void submit_batch(struct container_logs *logs)
{
    for (size_t i = 0; i < ARRAY_LEN(logs->files.batch); i++) {
        logs->files.checkpoint.streams[i].position = logs->cursor.positions[i];
        logs->files.batch[i] = logs->cursor.output[i];
        logs->cursor.output[i] = (struct buf){0};
    }
    logs->working = true;
    work_submit(&logs->work, WORK_SLOW, work_on_files, on_work_done);
}

/* May end with `done`, which may free the logs. */
static void advance(struct container_logs *logs)
{
    if (!logs->working && backlog(logs) > 0)
        submit_batch(logs);
    bool should_pause = logs->call && backlog(logs) > BACKLOG_MAX_BYTES;
    if (logs->call && should_pause != logs->paused)
        (should_pause ? http_call_pause : http_call_resume)(logs->call);
    logs->paused = should_pause;

    if (!logs->ready || logs->call || timer_is_set(&logs->retry))
        return;
    if (!logs->read_all && (logs->following || logs->done))
        begin_reading(logs, true);
    else if (logs->done && !logs->working)
        TAKE(logs->done)(logs->context);
}

static void on_work_done(struct work *work)
{
    struct container_logs *logs = CONTAINER_OF(work, struct container_logs, work);
    logs->working = false;
    if (logs->freed) {
        destroy(logs);
        return;
    }
    for (size_t i = 0; !logs->ready && i < ARRAY_LEN(logs->cursor.positions); i++)
        logs->cursor.positions[i] = logs->files.checkpoint.streams[i].position;
    logs->ready = true;
    advance(logs);
}

static void on_retry(struct timer *timer)
{
    advance(CONTAINER_OF(timer, struct container_logs, retry));
}

static void on_data(const char *data, size_t len, void *context)
{
    struct container_logs *logs = context;
    if (log_cursor_take(&logs->cursor, data, len)) {
        advance(logs);
        return;
    }
    http_call_cancel(TAKE(logs->call));
    begin_reading(logs, false);
}

static void on_reading_ended(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container_logs *logs = context;
    logs->call = NULL;
    struct error err;
    if (!failure && engine_check(response, NULL, &err) < 0) {
        /* It is gone, or its logging driver cannot be read. */
        log_at(err.kind == ERROR_FAILED ? LOG_WARN : LOG_DEBUG, "drivers", "no logs for container %.12s: %s",
               logs->container_id, err.message);
        logs->read_all = true;
    } else if (!failure && logs->reading_rest) {
        log_cursor_flush(&logs->cursor);
        logs->read_all = true;
    } else {
        timer_set_after(&logs->retry, RETRY_DELAY, on_retry);
    }
    advance(logs);
}

static void begin_reading(struct container_logs *logs, bool only_the_tail)
{
    static const struct http_stream_handler handler = {.data = on_data, .done = on_reading_ended};
    only_the_tail &= logs->cursor.positions[0].time != 0 || logs->cursor.positions[1].time != 0;
    nanos since = log_cursor_rewind(&logs->cursor, only_the_tail);
    logs->reading_rest = logs->done != NULL;
    logs->paused = false;
    AUTO(buf_clear) struct buf target = {0};
    buf_printf(&target, "/containers/%s/logs?stdout=1&stderr=1&timestamps=1&follow=%d&since=%lld",
               logs->container_id, !logs->reading_rest, (long long)(since / SECOND));
    if (only_the_tail)
        buf_printf(&target, "&tail=%d", TAIL_LINES);
    logs->call = engine_stream(&(struct http_call_options){.target = target.data}, &handler, logs);
}

struct container_logs *container_logs_new(const char *run_key, struct log_settings *settings,
                                          const char *container_id, bool terminal)
{
    struct container_logs *logs = NEW(struct container_logs);
    AUTO(free_text) char *folder = checkpoint_folder();
    directory_make(folder, 0700, NULL);
    logs->container_id = text_dup(container_id);
    logs->cursor.terminal = terminal;
    logs->files.checkpoint_path = text_format("%s/%s", folder, run_key);
    logs->files.settings = *settings;
    *settings = (struct log_settings){0};
    for (size_t i = 0; i < ARRAY_LEN(logs->files.streams); i++)
        rotated_log_init(&logs->files.streams[i], &logs->files.settings, i);
    submit_batch(logs);
    return logs;
}

void container_logs_follow(struct container_logs *logs)
{
    logs->following = true;
    timer_set(&logs->retry, 0, on_retry);
}

void container_logs_finish(struct container_logs *logs, void (*done)(void *context), void *context)
{
    /* An engine that is followed can drop the last lines, so the rest is always read afresh. */
    http_call_cancel(TAKE(logs->call));
    logs->done = done;
    logs->context = context;
    timer_set(&logs->retry, 0, on_retry);
}

void container_logs_free(struct container_logs *logs, bool forget)
{
    if (!logs)
        return;
    http_call_cancel(TAKE(logs->call));
    timer_stop(&logs->retry);
    logs->freed = true;
    logs->forget = forget;
    if (!logs->working || work_cancel(&logs->work))
        destroy(logs);
}

void container_logs_prune(void)
{
    AUTO(free_text) char *folder = checkpoint_folder();
    AUTO(strlist_clear) struct strlist keys = {0};
    directory_list(folder, &keys, NULL);
    vec_each (key, &keys) {
        AUTO(free_text) char *path = text_format("%s/%s", folder, *key);
        if (!run_find(*key))
            unlink(path);
    }
}
