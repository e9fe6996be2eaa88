/* Saving and restoring. A snapshot larger than one request is sent in pieces: ?upload=NAME&offset=N&size=N.
 */
#include "api/nomad/snapshots.h"

#include "server/restore.h"
#include "server/server.h"

#define UPLOAD_PAUSE_MAX MINUTE

struct download {
    struct http_request *request;
    struct snapshot_writer *writer;
};

static void end_download(void *context)
{
    struct download *download = context;
    snapshot_writer_free(download->writer);
    free(download);
}

static void send_more(void *context)
{
    struct download *download = context;
    AUTO(buf_clear) struct buf piece = {0};
    bool has_more = snapshot_writer_next(download->writer, &piece);
    http_stream_write(download->request, piece.data, piece.len);
    if (has_more)
        return;
    http_stream_end(download->request);
    end_download(download);
}

static void serve_save(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    const struct state *state = store_durable(server_store(api->server));
    struct download *download = NEW(struct download);
    *download = (struct download){request, snapshot_writer_new(state, clock_wall())};
    set_index_headers(request, state_index(state));
    http_stream_start(request, 200, "application/octet-stream", send_more, end_download, download);
}

struct snapshot_upload {
    struct nomad_api *api;
    char *name;
    struct buf text;
    struct timer expiry;
};

void snapshot_upload_drop(struct nomad_api *api)
{
    struct snapshot_upload *upload = TAKE(api->upload);
    if (!upload)
        return;
    timer_stop(&upload->expiry);
    buf_clear(&upload->text);
    free(upload->name);
    free(upload);
}

static void on_upload_expired(struct timer *timer)
{
    snapshot_upload_drop(CONTAINER_OF(timer, struct snapshot_upload, expiry)->api);
}

/* 1 when the upload is whole. */
static int take_piece(struct nomad_api *api, const struct http_request *request, struct error *err)
{
    const char *name = http_query(request, "upload");
    uint64_t offset = 0, size = request->body.len;
    if (http_query_as(request, "offset", &type_uint, &offset, err) < 0 ||
        http_query_as(request, "size", &type_uint, &size, err) < 0)
        return -1;
    if (size > SNAPSHOT_MAX_BYTES)
        return error_of_kind(err, ERROR_TOO_LARGE, "the snapshot is past the limit of 4 GiB");
    if (offset == 0) {
        snapshot_upload_drop(api);
        api->upload = NEW(struct snapshot_upload);
        *api->upload = (struct snapshot_upload){api, text_dup(name)};
    }
    struct snapshot_upload *upload = api->upload;
    if (!upload || !text_equal(upload->name, name) || upload->text.len != offset)
        return error_of_kind(
            err, ERROR_CONFLICT,
            "the upload was interrupted, by a new leader, a pause or another upload: start again");
    buf_add(&upload->text, request->body.data, request->body.len);
    timer_set_after(&upload->expiry, UPLOAD_PAUSE_MAX, on_upload_expired);
    return upload->text.len >= size;
}

static void on_restorer_gone(void *restore)
{
    restore_cancel(restore);
}

static void on_restored(void *request, uint64_t index, const struct error *err)
{
    if (err) {
        http_reply_error(request, err);
        return;
    }
    set_index_headers(request, index);
    http_reply(request, 200, NULL, NULL, 0);
}

static int start_restoring(struct nomad_api *api, struct http_request *request, struct error *err)
{
    AUTO(snapshot_clear) struct snapshot snapshot = {0};
    int parsed = snapshot_parse(buf_text(&api->upload->text), api->upload->text.len, &snapshot, err);
    snapshot_upload_drop(api);
    if (parsed < 0)
        return error_wrap(err, "nothing was restored");
    http_hold(request, on_restorer_gone,
              restore_start(server_store(api->server), api->keyring, &snapshot, on_restored, request));
    return 0;
}

static void serve_restore(struct http_request *request, void *context)
{
    struct error err;
    int is_whole = take_piece(context, request, &err);
    if (is_whole == 0)
        http_reply(request, 202, NULL, NULL, 0);
    else if (is_whole < 0 || start_restoring(context, request, &err) < 0)
        http_reply_error(request, &err);
}

const struct route snapshot_routes[] = {
    {METHOD_GET, "/v1/operator/snapshot", MAY_MANAGE, serve_save},
    {METHOD_WRITE, "/v1/operator/snapshot", MAY_MANAGE, serve_restore},
    {0},
};
