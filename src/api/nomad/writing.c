#include "api/nomad/writing.h"

#include "model/rights.h"

int writing_refuse(struct writing *writing)
{
    writing->failure_status = STATUS_REFUSED;
    return -1;
}

int writing_check_id(const struct writing *writing, const char *body_id, struct error *err)
{
    if (text_is_empty(body_id) || !writing->id || text_equal(body_id, writing->id))
        return 0;
    return error_of_kind(err, ERROR_INVALID, "the ID in the body, \"%s\", does not match \"%s\" in the path",
                         body_id, writing->id);
}

static void writing_free(struct writing *writing, const struct writer *writer)
{
    if (writer->body_type)
        type_free(writer->body_type, writing->body);
    record_unref(writing->result);
    free(writing->warnings);
    free(writing->failure_text);
    free(writing);
}

static void on_hang_up(void *context)
{
    struct writing *writing = context;
    store_forget(server_store(writing->api->server), writing);
    writing_free(writing, writing->request->route->data);
}

static void reply_with_outcome(const struct writing *writing, const struct writer *writer)
{
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer json = {.out = &body};
    const char *evaluation = writing->outcome.eval_id.text;
    json_begin_object(&json);
    if (!writer->has_no_evaluation) {
        json_string(json_key(&json, "EvalID"), evaluation);
        json_uint(json_key(&json, "EvalCreateIndex"), *evaluation ? writing->index : 0);
    }
    if (writer->answer)
        writer->answer(writing, &json);
    json_uint(json_key(&json, "Index"), writing->index);
    json_end_object(&json);
    set_index_headers(writing->request, writing->index);
    http_reply_json_buf(writing->request, 200, &body);
}

static void reply_plainly(const struct writing *writing)
{
    const struct record *result = writing->result;
    int status = writing->status ? writing->status : 200;
    set_index_headers(writing->request, writing->index);
    AUTO(buf_clear) struct buf body = {0};
    if (!result) {
        http_reply(writing->request, status, NULL, NULL, 0);
        return;
    }
    json_encode(result->type, result, 0, &body);
    http_reply_json_buf(writing->request, status, &body);
}

static void on_durable(void *context, uint64_t index, const struct error *err)
{
    struct writing *writing = context;
    const struct writer *writer = writing->request->route->data;
    writing->index = index;
    if (err)
        http_reply_error(writing->request, err);
    else if (writer->plain)
        reply_plainly(writing);
    else
        reply_with_outcome(writing, writer);
    writing_free(writing, writer);
}

static int decode_body(struct writing *writing, const struct type *type, struct error *err)
{
    if (!type)
        return 0;
    const struct buf *body = &writing->request->body;
    writing->body = mem_alloc(1, type->size);
    if (json_decode(type, body->len ? body->data : "{}", body->len ? body->len : 2, 0, writing->body, err) <
        0)
        return error_wrap(err, "the request's body");
    return 0;
}

static int check_work_is_welcome(const struct writing *writing, const struct state *state, struct error *err)
{
    if (!state_scheduler_config(state)->rejects_jobs ||
        (writing->api->guard && rights_manage(writing->request->identity)))
        return 0;
    return error_of_kind(err, ERROR_DENIED,
                         "Job registration, dispatch, and scale are disabled by the scheduler configuration");
}

void serve_write(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    const struct writer *writer = request->route->data;
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){request, api, request_namespace(request), http_param(request, "id")};

    AUTO(transaction_clear) struct transaction tx = server_begin(api->server);
    struct error err = {0};
    if ((!writer->adds_work || check_work_is_welcome(writing, tx.state, &err) == 0) &&
        decode_body(writing, writer->body_type, &err) == 0 && writer->write(writing, &tx, &err) == 0 &&
        server_commit(api->server, &tx, on_durable, writing, &err) == 0) {
        http_hold(request, on_hang_up, writing);
        return;
    }
    http_reply_text(request,
                    writing->failure_status ? writing->failure_status : http_status_of_error(err.kind), "%s",
                    text_or(writing->failure_text, err.message));
    writing_free(writing, writer);
}
