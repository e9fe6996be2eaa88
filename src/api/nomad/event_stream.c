/* /v1/event/stream: a line of JSON for each write that the caller asked for and may see. */
#include "api/guard.h"
#include "api/nomad/api.h"
#include "api/nomad/event_buffer.h"
#include "api/nomad/event_choice.h"
#include "base/log.h"
#include "server/server.h"
#include "store/roster.h"

#include <inttypes.h>

#define HEARTBEAT (10 * SECOND)
/* Longer than an election. After it, silence would pass for a cluster in which nothing happens. */
#define LEADERLESS_MAX (10 * SECOND)

enum {
    PIECE_BYTES = 32 * 1024
};

struct subscription {
    struct http_request *request;
    const struct nomad_api *api;
    struct event_choice choice;
    bool with_payloads, with_progress;
    struct event_reader reader;
    uint64_t next_index; /* All before it has been sent, or reported as missed. */
    size_t position;     /* In the reader's frame, which may take many turns to send. */
    bool is_in_line;
    struct timer heartbeat;
};

static uint64_t latest_index(const struct nomad_api *api)
{
    return state_index(store_durable(server_store(api->server)));
}

static void subscription_free(void *context)
{
    struct subscription *self = context;
    event_reader_close(self->api->events, &self->reader);
    timer_stop(&self->heartbeat);
    event_choice_clear(&self->choice);
    free(self);
}

/* Without an Index, since the frame is not whole. */
static void cut_line_short(struct subscription *self, struct buf *out)
{
    if (self->is_in_line)
        buf_add_text(out, "]}\n");
    self->is_in_line = false;
    self->position = 0;
}

static void end_with(struct subscription *self, int status, const char *message)
{
    AUTO(buf_clear) struct buf out = {0};
    cut_line_short(self, &out);
    struct json_writer json = {.out = &out};
    json_begin_object(&json);
    json_string(json_key(&json, "Error"), message);
    json_int(json_key(&json, "Status"), status);
    json_end_object(&json);
    buf_add_char(&out, '\n');
    http_stream_write(self->request, out.data, out.len);
    http_stream_end(self->request);
    subscription_free(self);
}

static void add_missed(struct subscription *self, uint64_t through, struct buf *out)
{
    cut_line_short(self, out);
    buf_printf(out, "{\"Events\":[],\"Index\":%" PRIu64 ",\"MissedFrom\":%" PRIu64 "}\n", through,
               MIN(self->next_index, through));
    self->next_index = through + 1;
}

/* One event, or the end of the frame. */
static void add_next(struct subscription *self, struct buf *out)
{
    const struct event_frame *frame = self->reader.frame;
    if (self->position == frame->events.len) {
        if (self->is_in_line)
            buf_printf(out, "],\"Index\":%" PRIu64 ",\"Time\":\"%s\"}\n", frame->index,
                       time_text(frame->time).text);
        self->is_in_line = false;
        self->position = 0;
        self->next_index = frame->index + 1;
        event_reader_advance(self->api->events, &self->reader);
        return;
    }
    const struct change_event *event = &frame->events.items[self->position++];
    if (!event_choice_takes(&self->choice, event, self->request->identity))
        return;
    buf_add_text(out, self->is_in_line ? "," : "{\"Events\":[");
    self->is_in_line = true;
    event_write(&(struct json_writer){.out = out}, event, frame->index, self->with_payloads);
}

/* False when it has ended the subscription. */
static bool may_go_on(struct subscription *self)
{
    struct error refusal;
    if (guard_reconsider(self->request, &refusal) < 0) {
        end_with(self, 403, refusal.message);
        return false;
    }
    if (!self->reader.is_dropped)
        return true;
    log_warn("events", "dropped a reader at %s that fell more than %d MiB behind",
             ip_text(&self->request->peer).text, EVENT_BUFFER_MAX_BYTES >> 20);
    end_with(self, 429, "this reader was too slow, and has been dropped");
    return false;
}

static void pump(void *context)
{
    struct subscription *self = context;
    if (!may_go_on(self))
        return;
    AUTO(buf_clear) struct buf out = {0};
    while (http_stream_has_room(self->request) && (self->reader.frame || self->reader.missed_through)) {
        if (self->reader.missed_through)
            add_missed(self, event_reader_take_missed(&self->reader), &out);
        while (self->reader.frame && out.len < PIECE_BYTES)
            add_next(self, &out);
        http_stream_write(self->request, out.data, out.len);
        buf_truncate(&out, 0);
    }
}

static void on_woken(struct deferred *wake)
{
    pump(CONTAINER_OF(wake, struct subscription, reader.wake));
}

static bool is_out_of_touch(const struct roster *roster)
{
    return roster->is_shared && !roster->leader &&
           clock_monotonic() - roster->leaderless_since > LEADERLESS_MAX;
}

/* With progress, a reader whose topics are quiet can resume without being told that it missed something. */
static void send_heartbeat(struct subscription *self)
{
    AUTO(buf_clear) struct buf out = {0};
    if (self->with_progress && !self->reader.frame && !self->reader.missed_through)
        buf_printf(&out, "{\"Events\":[],\"Index\":%" PRIu64 "}\n", latest_index(self->api));
    else
        buf_add_text(&out, "{}\n");
    http_stream_write(self->request, out.data, out.len);
}

static void beat(struct timer *timer)
{
    struct subscription *self = CONTAINER_OF(timer, struct subscription, heartbeat);
    if (!may_go_on(self))
        return;
    if (is_out_of_touch(self->api->roster)) {
        end_with(self, 503, "No cluster leader: this server no longer learns of events");
        return;
    }
    if (!self->is_in_line && http_stream_has_room(self->request))
        send_heartbeat(self);
    timer_set_after(timer, HEARTBEAT, beat);
}

static void serve_stream(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    if (!api->events) {
        http_reply_text(request, 501, "this server makes no events: it has enable_event_broker = false");
        return;
    }
    AUTO(event_choice_clear) struct event_choice choice = {0};
    uint64_t index = 0;
    bool with_payloads = true;
    struct error err;
    if (event_choice_read(request, &choice, &err) < 0 ||
        http_query_as(request, "index", &type_uint, &index, &err) < 0 ||
        http_query_as(request, "payload", &type_bool, &with_payloads, &err) < 0) {
        http_reply_error(request, &err);
        return;
    }
    uint64_t latest = latest_index(api);
    struct subscription *self = NEW(struct subscription);
    *self = (struct subscription){request, api, choice, with_payloads, .next_index = MIN(index, latest + 1)};
    choice = (struct event_choice){0};
    self->with_progress = http_query_flag(request, "progress");
    event_reader_open(api->events, &self->reader, index, on_woken);

    set_index_headers(request, latest);
    http_set_header(request, "Cache-Control", "no-cache");
    http_stream_start(request, 200, "application/json", pump, subscription_free, self);
    beat(&self->heartbeat);
}

const struct route event_routes[] = {
    {METHOD_GET, "/v1/event/stream", MAY_READ_EVENTS, serve_stream},
    {0},
};
