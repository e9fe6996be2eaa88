#include "cli/json_lines.h"

#include "base/json.h"
#include "net/loop.h"

#include <string.h>

/* Three heartbeats. */
#define SILENCE_MAX (30 * SECOND)

enum {
    LINE_MAX_BYTES = 256 * 1024 * 1024
};

struct following {
    struct client *client;
    json_line_fn *take;
    void *context;
    struct http_call *call;
    struct buf line;
    struct timer silence;
    int result;
};

static void give_up(struct following *self)
{
    http_call_cancel(TAKE(self->call));
    self->result = -1;
    loop_stop();
}

static void on_silence(struct timer *timer)
{
    struct following *self = CONTAINER_OF(timer, struct following, silence);
    self->client->status = 0;
    error_of_kind(&self->client->err, ERROR_UNAVAILABLE, "the agent has sent nothing for %s",
                  duration_text(SILENCE_MAX).text);
    give_up(self);
}

static int take_line(struct following *self)
{
    AUTO(value_clear) struct value value = {0};
    struct error *err = &self->client->err;
    if (json_decode(&type_value, self->line.data, self->line.len, JSON_FROM_PEER, &value, err) < 0)
        return error_wrap(err, "what %s sent is not an agent's JSON", self->client->address);
    buf_truncate(&self->line, 0);
    self->take(&value, self->context);
    return 0;
}

static void on_data(const char *data, size_t len, void *context)
{
    struct following *self = context;
    self->client->status = 200;
    for (const char *end = data + len; data < end;) {
        const char *line_end = memchr(data, '\n', (size_t)(end - data));
        size_t piece = (size_t)((line_end ? line_end + 1 : end) - data);
        buf_add(&self->line, data, piece);
        data += piece;
        if ((line_end || self->line.len > LINE_MAX_BYTES) && take_line(self) < 0) {
            give_up(self);
            return;
        }
    }
    /* Last, since printing blocks for as long as a pager likes. */
    timer_set_after(&self->silence, SILENCE_MAX, on_silence);
}

static void on_end(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct following *self = context;
    self->call = NULL;
    self->result = client_judge(self->client, response, failure);
    if (failure && failure->layer == NET_REPLY)
        self->client->err = failure->error; /* Without the advice to start an agent. */
    loop_stop();
}

int client_follow_lines(struct client *client, const char *target, json_line_fn *take, void *context)
{
    static const struct http_stream_handler handler = {.data = on_data, .done = on_end};
    AUTO(free_text) char *whole = client_target(client, target);
    struct following self = {client, take, context};
    self.call = http_call_stream(
        client->http, &(struct http_call_options){.target = whole, .long_lived = true}, &handler, &self);
    timer_set_after(&self.silence, SILENCE_MAX, on_silence);
    loop_run();
    timer_stop(&self.silence);
    buf_clear(&self.line);
    return self.result;
}
