/* Restarting, signalling and collecting allocations, and reading their checks. */
#include "api/nomad/client_request.h"
#include "node/allocation_control.h"
#include "node/registry/services.h"

struct control_request {
    char *task;
    bool all_tasks;
    char *signal;
};

#define AT(member) offsetof(struct control_request, member)
static const struct field control_fields[] = {
    {"TaskName", NULL, &type_string, AT(task)},
    {"Task", NULL, &type_string, AT(task), .flags = FIELD_ALIAS},
    {"AllTasks", NULL, &type_bool, AT(all_tasks)},
    {"Signal", NULL, &type_string, AT(signal)},
    {0},
};
#undef AT
static const struct type type_control = STRUCT_TYPE(struct control_request, control_fields);
DEFINE_CLEAR(control_clear, struct control_request, type_control)

static void reply_done(struct http_request *request)
{
    http_reply(request, 200, "application/json", "{}", 2);
}

/* NULL when it has replied with an error. */
static struct allocation_runner *read_control(struct http_request *request, const struct nomad_api *api,
                                              struct control_request *control)
{
    struct allocation_runner *runner = client_allocation(request, api);
    if (!runner || (request->body.len && !http_decode_body(request, &type_control, 0, control)))
        return NULL;
    return text_is_empty(control->task) || client_task(request, runner, control->task) ? runner : NULL;
}

static void restart(struct http_request *request, void *api)
{
    AUTO(control_clear) struct control_request control = {0};
    struct allocation_runner *runner = read_control(request, api, &control);
    if (!runner)
        return;
    struct error err;
    int result = control.all_tasks ? allocation_restart_all(runner, &err)
                                   : allocation_restart(runner, control.task, &err);
    if (result < 0)
        http_reply_error(request, &err);
    else
        reply_done(request);
}

static void send_signal(struct http_request *request, void *api)
{
    AUTO(control_clear) struct control_request control = {0};
    struct allocation_runner *runner = read_control(request, api, &control);
    if (!runner)
        return;
    struct error err;
    if (allocation_signal(runner, control.task, text_or(control.signal, "SIGKILL"), &err) < 0)
        http_reply_error(request, &err);
    else
        reply_done(request);
}

static void collect_one(struct http_request *request, void *api)
{
    struct allocation_runner *runner = client_allocation(request, api);
    if (!runner)
        return;
    if (!allocation_runner_has_ended(runner)) {
        http_reply_text(request, 409, "the allocation has not ended, so it cannot be collected");
        return;
    }
    allocation_runner_remove_directory(runner);
    reply_done(request);
}

static void collect_all(struct http_request *request, void *api)
{
    struct node_runtime *node = client_node(request, api);
    if (!node)
        return;
    node_runtime_collect(node);
    reply_done(request);
}

static const char *status_word(const struct check_report *check)
{
    if (check->status == HEALTH_PASSING)
        return "success";
    return check->is_evidence && !check->is_starting ? "failure" : "pending";
}

static void write_check(struct json_writer *json, const struct check_report *check, const char *group)
{
    json_begin_object(json_key(json, check->id));
    json_string(json_key(json, "ID"), check->id);
    json_string(json_key(json, "Check"), check->name);
    json_string(json_key(json, "Service"), check->service);
    json_string(json_key(json, "Group"), group);
    if (check->task)
        json_string(json_key(json, "Task"), check->task);
    json_string(json_key(json, "Mode"), check->is_readiness ? "readiness" : "healthiness");
    json_string(json_key(json, "Status"), status_word(check));
    if (check->status_code)
        json_int(json_key(json, "StatusCode"), check->status_code);
    json_string(json_key(json, "Output"), check->output);
    json_int(json_key(json, "Timestamp"), check->changed_at / SECOND);
    json_end_object(json);
}

static void list_checks(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    if (!runner)
        return;
    AUTO(free_vec) struct check_reports checks = {0};
    if (runner->services)
        services_checks(runner->services, &checks);

    AUTO(buf_clear) struct buf out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json);
    vec_each (check, &checks)
        write_check(&json, check, runner->state->allocation->name);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &out);
}

const struct route client_control_routes[] = {
    {METHOD_WRITE, "/v1/client/allocation/:id/restart", MAY_CHANGE_ALLOCATION, restart},
    {METHOD_WRITE, "/v1/client/allocation/:id/signal", MAY_CHANGE_ALLOCATION, send_signal},
    {METHOD_GET | METHOD_WRITE, "/v1/client/allocation/:id/gc", MAY_SUBMIT_JOB, collect_one},
    {METHOD_GET, "/v1/client/allocation/:id/checks", MAY_READ_JOB, list_checks},
    {METHOD_GET, "/v1/allocation/:id/checks", MAY_READ_JOB, list_checks},
    {METHOD_GET | METHOD_WRITE, "/v1/client/gc", MAY_WRITE_NODE, collect_all},
    {0},
};
