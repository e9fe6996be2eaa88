#include "api/nomad/client_stream.h"

#include "base/file.h"
#include "net/loop.h"
#include "net/workers.h"

#include <sys/inotify.h>
#include <unistd.h>

#define HEARTBEAT_INTERVAL SECOND

struct file_stream {
    struct http_request *request; /* NULL once it has ended. */
    struct stream_style style;
    bool has_begun, is_reading, has_changed;
    struct fd_watch changes; /* Without one, as when the kernel has no more, each heartbeat looks. */
    int inotify;
    struct timer heartbeat;

    /* The worker's, while `is_reading`. */
    struct work work;
    struct file_cursor cursor;
    struct buf piece;
    enum file_news news;
    bool failed;
    struct error error;
};

static void finish(void *context)
{
    struct file_stream *stream = context;
    stream->request = NULL;
    timer_stop(&stream->heartbeat);
    fd_watch_stop(&stream->changes);
    if (stream->is_reading)
        return;
    close_fd(&stream->inotify);
    file_cursor_clear(&stream->cursor);
    buf_clear(&stream->piece);
    free(stream);
}

static void read_on_worker(struct work *work)
{
    struct file_stream *stream = CONTAINER_OF(work, struct file_stream, work);
    stream->failed = file_cursor_read(&stream->cursor, &stream->piece, &stream->news, &stream->error) < 0;
}

static void on_read(struct work *work);

static void read_more(void *context)
{
    struct file_stream *stream = context;
    stream->has_changed = stream->is_reading;
    if (stream->is_reading || (stream->has_begun && !http_stream_has_room(stream->request)))
        return;
    stream->is_reading = true;
    work_submit(&stream->work, WORK_SLOW, read_on_worker, on_read);
}

static void on_change(struct fd_watch *watch, unsigned events UNUSED)
{
    char ignored[4096];
    if (read(watch->fd, ignored, sizeof ignored) > 0)
        read_more(CONTAINER_OF(watch, struct file_stream, changes));
}

static void beat(struct timer *timer)
{
    struct file_stream *stream = CONTAINER_OF(timer, struct file_stream, heartbeat);
    timer_set_after(timer, HEARTBEAT_INTERVAL, beat);
    if (stream->style.framed && http_stream_has_room(stream->request))
        http_stream_write(stream->request, "{}\n", 3);
    read_more(stream);
}

static void watch_for_changes(struct file_stream *stream)
{
    const struct file_cursor *cursor = &stream->cursor;
    AUTO(free_text)
    char *path = cursor->range.log ? text_format("%s/" LOG_DIRECTORY, cursor->range.directory)
                                   : text_format("/proc/self/fd/%d", cursor->fd);
    stream->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (stream->inotify >= 0 &&
        inotify_add_watch(stream->inotify, path, IN_MODIFY | IN_CREATE | IN_ATTRIB) >= 0)
        fd_watch_start(&stream->changes, stream->inotify, FD_READABLE, on_change);
    timer_set_after(&stream->heartbeat, HEARTBEAT_INTERVAL, beat);
    stream->has_changed = true; /* Perhaps, before the watch began. */
}

static void begin(struct file_stream *stream)
{
    stream->has_begun = true;
    /* A task's output must never be taken for a page of ours. */
    http_set_header(stream->request, "X-Content-Type-Options", "nosniff");
    http_stream_start(stream->request, 200,
                      stream->style.framed ? "application/json" : "text/plain; charset=utf-8", read_more,
                      finish, stream);
    if (stream->style.follow)
        watch_for_changes(stream);
}

static void send_frame(struct file_stream *stream)
{
    AUTO(buf_clear) struct buf frame = {0};
    struct json_writer json = {.out = &frame};
    json_begin_object(&json);
    if (stream->news == FILE_DATA)
        json_base64(json_key(&json, "Data"), stream->piece.data, stream->piece.len);
    else
        json_string(json_key(&json, "FileEvent"),
                    stream->news == FILE_DELETED ? "file deleted" : "file truncated");
    json_string(json_key(&json, "File"), stream->cursor.file);
    json_int(json_key(&json, "Offset"), stream->cursor.position);
    json_end_object(&json);
    buf_add_char(&frame, '\n');
    http_stream_write(stream->request, frame.data, frame.len);
}

/* Returns whether the reply goes on. */
static bool pass_on(struct file_stream *stream)
{
    enum file_news news = stream->news;
    if (stream->style.framed && news != FILE_NOTHING_YET && news != FILE_LIMIT_REACHED)
        send_frame(stream);
    else if (news == FILE_DATA)
        http_stream_write(stream->request, stream->piece.data, stream->piece.len);
    buf_clear(&stream->piece);

    if (news == FILE_DELETED || news == FILE_LIMIT_REACHED ||
        (news == FILE_NOTHING_YET && !stream->style.follow)) {
        http_stream_end(stream->request);
        return false;
    }
    if (news != FILE_NOTHING_YET || stream->has_changed)
        read_more(stream);
    return true;
}

static void fail(struct file_stream *stream)
{
    if (!stream->has_begun)
        http_reply_error(stream->request, &stream->error);
    else if (stream->error.kind == ERROR_NOT_FOUND)
        http_stream_end(stream->request); /* The allocation was collected. */
    else
        http_stream_abort(stream->request);
}

static void on_read(struct work *work)
{
    struct file_stream *stream = CONTAINER_OF(work, struct file_stream, work);
    stream->is_reading = false;
    if (stream->request && stream->failed) {
        fail(stream);
    } else if (stream->request) {
        if (!stream->has_begun)
            begin(stream);
        if (pass_on(stream))
            return;
    }
    finish(stream);
}

void client_stream_file(struct http_request *request, struct file_range range, struct stream_style style)
{
    struct file_stream *stream = NEW(struct file_stream);
    *stream =
        (struct file_stream){.request = request, .style = style, .inotify = -1, .cursor = {range, .fd = -1}};
    http_hold(request, finish, stream);
    read_more(stream);
}
