#include "node/drivers/docker/container_command.h"

#include "base/entropy.h"
#include "node/drivers/docker/container_spec.h"
#include "node/drivers/docker/engine.h"
#include "node/drivers/docker/exec_kill.h"

#include <signal.h>
#include <string.h>

#define LOOK_PAUSE (20 * MILLISECOND)

struct container_command {
    struct command command;
    struct exec_identity exec;
    bool terminal, paused, input_ended;
    bool may_be_running;
    int rows, columns;
    struct buf early_input; /* Until there is a stream. */
    struct http_call *call;
    struct stream *stream;
    struct exec_kill *kill;
    struct timer timer;
};

static struct container_command *exec_of(struct command *command)
{
    return CONTAINER_OF(command, struct container_command, command);
}

static void stop_listening(struct container_command *exec)
{
    http_call_cancel(TAKE(exec->call));
    stream_free(TAKE(exec->stream));
    timer_stop(&exec->timer);
}

static void look_for_exit(struct timer *timer);

static void on_inspected(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container_command *exec = context;
    exec->call = NULL;
    AUTO(value_clear) struct value state = {0};
    struct error err;
    if (engine_decode(response, failure, &type_value, &state, &err) < 0) {
        command_finish(&exec->command, -1, &err);
        return;
    }
    /* Its output can end a moment before the engine has its exit code. */
    const struct value *code = value_get(&state, "ExitCode"), *running = value_get(&state, "Running");
    if (running && running->kind == VALUE_BOOL && running->boolean) {
        timer_set_after(&exec->timer, LOOK_PAUSE, look_for_exit);
        return;
    }
    /* A person may mean to leave something behind, but a check would do so at every interval. */
    exec->may_be_running = exec->command.script != NULL;
    command_finish(&exec->command, code && code->kind == VALUE_INT ? (int)code->integer : -1, NULL);
}

static void look_for_exit(struct timer *timer)
{
    struct container_command *exec = CONTAINER_OF(timer, struct container_command, timer);
    exec->call = engine_callf(on_inspected, exec, "GET", "/exec/%s/json", exec->exec.exec_id);
}

static void on_readable(struct stream *stream, void *context)
{
    struct container_command *exec = context;
    while (exec->stream) {
        size_t len;
        const char *input = stream_input(stream, &len);
        struct engine_frame frame = {1, input, len};
        size_t size = exec->terminal ? len : engine_next_frame(input, len, &frame);
        if (size == 0)
            return;
        AUTO(free_text) char *data = mem_dup(frame.data, frame.len);
        stream_consume(stream, size);
        command_report_output(&exec->command, frame.stream == 1 ? 1 : 2, data, frame.len);
    }
}

static void on_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    struct container_command *exec = context;
    stop_listening(exec);
    look_for_exit(&exec->timer);
}

static void resize(struct command *command, int rows, int columns)
{
    struct container_command *exec = exec_of(command);
    exec->rows = rows;
    exec->columns = columns;
    if (exec->stream && exec->terminal && rows > 0)
        engine_callf(NULL, NULL, "POST", "/exec/%s/resize?h=%d&w=%d", exec->exec.exec_id, rows, columns);
}

static void pause_output(struct command *command, bool paused)
{
    struct container_command *exec = exec_of(command);
    exec->paused = paused;
    if (exec->stream)
        (paused ? stream_pause : stream_resume)(exec->stream);
}

static void pass_input_on(struct container_command *exec)
{
    if (!exec->stream)
        return;
    if (exec->early_input.len > 0)
        stream_write(exec->stream, exec->early_input.data, exec->early_input.len);
    buf_clear(&exec->early_input);
    if (exec->input_ended)
        stream_end_output(exec->stream);
}

static size_t write_input(struct command *command, const void *data, size_t len)
{
    struct container_command *exec = exec_of(command);
    if (exec->input_ended)
        return 0;
    /* The engine would take the end of a terminal's input for a hang-up, and drop its output. */
    if (len == 0 && exec->terminal)
        buf_add_char(&exec->early_input, '\x04');
    else if (len > 0)
        buf_add(&exec->early_input, data, len);
    exec->input_ended = len == 0 && !exec->terminal;
    pass_input_on(exec);
    return exec->stream ? stream_unsent(exec->stream) : exec->early_input.len;
}

static void on_drained(UNUSED struct stream *stream, void *context)
{
    struct container_command *exec = context;
    command_report_drained(&exec->command);
}

static void on_attached(struct http_response *response, const struct net_failure *failure, void *context)
{
    static const struct stream_handler handler = {
        .readable = on_readable, .drained = on_drained, .closed = on_closed};
    struct container_command *exec = context;
    exec->call = NULL;
    struct error err;
    if (!response->upgraded) {
        if (engine_check(response, failure, &err) == 0)
            error_set(&err, "Docker did not hand over the command's connection");
        command_finish(&exec->command, -1, &err);
        return;
    }
    exec->stream = TAKE(response->upgraded);
    stream_set_handler(exec->stream, &handler, exec);
    pass_input_on(exec);
    resize(&exec->command, exec->rows, exec->columns);
    if (exec->paused)
        stream_pause(exec->stream);
}

static void on_created(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct container_command *exec = context;
    exec->call = NULL;
    AUTO(value_clear) struct value created = {0};
    struct error err;
    if (engine_decode(response, failure, &type_value, &created, &err) < 0) {
        command_finish(&exec->command, -1, &err);
        return;
    }
    exec->exec.exec_id = text_dup(text_or_empty(value_get_string(&created, "Id")));
    exec->may_be_running = true;
    AUTO(free_text) char *target = text_format("/exec/%s/start", exec->exec.exec_id);
    const char *body = exec->terminal ? "{\"Tty\":true}" : "{}";
    struct http_call_options options = {.method = "POST",
                                        .target = target,
                                        .body = body,
                                        .body_len = strlen(body),
                                        .long_lived = true,
                                        .upgrade = "tcp"};
    exec->call = engine_call(&options, on_attached, exec);
}

static void on_killed(void *context)
{
    struct container_command *exec = context;
    exec->kill = NULL;
    exec->may_be_running = false;
    command_finish(&exec->command, 128 + SIGKILL, NULL);
}

static void kill_command(struct command *command)
{
    struct container_command *exec = exec_of(command);
    stop_listening(exec);
    if (exec->may_be_running)
        exec->kill = exec_kill_begin(&exec->exec, on_killed, exec);
    else
        on_killed(exec);
}

static void close_command(struct command *command)
{
    struct container_command *exec = exec_of(command);
    stop_listening(exec);
    if (exec->kill)
        exec_kill_detach(exec->kill);
    else if (exec->may_be_running)
        exec_kill_begin(&exec->exec, NULL, NULL);
    buf_clear(&exec->early_input);
    free(exec->exec.container_id);
    free(exec->exec.exec_id);
    free(exec->exec.marker);
}

static void describe(const struct container_command *exec, const struct command_request *request,
                     struct buf *body)
{
    struct json_writer *json = &(struct json_writer){.out = body};
    json_begin_object(json);
    spec_add_list(json, "Cmd", request->argv);
    json_begin_array(json_key(json, "Env"));
    json_string(json, exec->exec.marker);
    json_end_array(json);
    json_bool(json_key(json, "Tty"), request->terminal);
    json_bool(json_key(json, "AttachStdin"), request->input);
    json_bool(json_key(json, "AttachStdout"), true);
    json_bool(json_key(json, "AttachStderr"), true);
    json_end_object(json);
}

struct command *container_command_start(const char *container_id, pid_t container_pid,
                                        const struct command_request *request)
{
    static const struct command_backend backend = {write_input, resize, pause_output, kill_command,
                                                   close_command};
    struct container_command *exec = NEW(struct container_command);
    exec->command.backend = &backend;
    exec->terminal = request->terminal;
    exec->exec = (struct exec_identity){.container_id = text_dup(container_id),
                                        .container_pid = container_pid,
                                        .marker = text_format("MUSTER_COMMAND=%s", entropy_uuid().text)};
    AUTO(buf_clear) struct buf body = {0};
    describe(exec, request, &body);
    AUTO(free_text) char *target = text_format("/containers/%s/exec", container_id);
    exec->call = engine_call(
        &(struct http_call_options){
            .method = "POST", .target = target, .body = body.data, .body_len = body.len},
        on_created, exec);
    return &exec->command;
}
