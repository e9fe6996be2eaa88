/* `alloc exec`: a command inside a task, with its input and output as JSON messages on a WebSocket. */
#include "api/nomad/client_request.h"
#include "base/log.h"
#include "net/websocket.h"

#include <string.h>

struct exec_input {
    struct exec_bytes {
        struct buf data;
        bool close;
    } input;
    struct exec_size {
        int64_t height, width;
    } size;
};

static const struct field bytes_fields[] = {
    {"data", NULL, &type_bytes, offsetof(struct exec_bytes, data)},
    {"close", NULL, &type_bool, offsetof(struct exec_bytes, close)},
    {0},
};
static const struct type type_exec_bytes = STRUCT_TYPE(struct exec_bytes, bytes_fields);

static const struct field size_fields[] = {
    {"height", NULL, &type_int, offsetof(struct exec_size, height)},
    {"width", NULL, &type_int, offsetof(struct exec_size, width)},
    {0},
};
static const struct type type_exec_size = STRUCT_TYPE(struct exec_size, size_fields);

static const struct field input_fields[] = {
    {"stdin", NULL, &type_exec_bytes, offsetof(struct exec_input, input)},
    {"tty_size", NULL, &type_exec_size, offsetof(struct exec_input, size)},
    {0},
};
static const struct type type_exec_input = STRUCT_TYPE(struct exec_input, input_fields);
DEFINE_CLEAR(exec_input_clear, struct exec_input, type_exec_input)

struct exec_session {
    struct websocket *socket;
    struct command *command; /* NULL once it has ended. */
};

static void end_session(struct exec_session *session, int code, const char *reason)
{
    if (session->command)
        command_cancel(session->command);
    websocket_close(session->socket, code, reason);
    free(session);
}

/* ---- From the command ---- */

static void on_output(void *context, int stream, const char *data, size_t len)
{
    struct exec_session *session = context;
    AUTO(buf_clear) struct buf message = {0};
    struct json_writer json = {.out = &message};
    json_begin_object(&json);
    json_begin_object(json_key(&json, stream == 1 ? "stdout" : "stderr"));
    json_base64(json_key(&json, "data"), data, len);
    json_end_object(&json);
    json_end_object(&json);
    if (!websocket_send_text(session->socket, message.data, message.len))
        command_pause(session->command, true);
}

static void send_text(const struct exec_session *session, const char *text)
{
    websocket_send_text(session->socket, text, strlen(text));
}

static void on_ended(void *context, const struct command_result *result)
{
    struct exec_session *session = context;
    session->command = NULL;
    if (result->error) {
        end_session(session, WEBSOCKET_FAILED, result->error->message);
        return;
    }
    AUTO(free_text) char *last = text_format("{\"exited\":true,\"result\":{\"exit_code\":%d}}", result->code);
    send_text(session, "{\"stdout\":{\"close\":true}}");
    send_text(session, "{\"stderr\":{\"close\":true}}");
    send_text(session, last);
    end_session(session, WEBSOCKET_NORMAL, NULL);
}

/* ---- From the client ---- */

static void on_message(const char *data, size_t len, void *context)
{
    struct exec_session *session = context;
    AUTO(exec_input_clear) struct exec_input message = {0};
    struct error err;
    if (json_decode(&type_exec_input, data, len, 0, &message, &err) < 0) {
        end_session(session, WEBSOCKET_FAILED, err.message);
        return;
    }
    if (message.size.height > 0 && message.size.width > 0)
        command_resize(session->command, (int)MIN(message.size.height, UINT16_MAX),
                       (int)MIN(message.size.width, UINT16_MAX));
    if (!command_write(session->command, message.input.data.data, message.input.data.len))
        websocket_pause(session->socket);
    if (message.input.close)
        command_close_input(session->command);
}

static void on_input_taken(void *context)
{
    websocket_resume(((struct exec_session *)context)->socket);
}

static void on_drained(void *context)
{
    command_pause(((struct exec_session *)context)->command, false);
}

static void on_closed(int code UNUSED, const char *reason UNUSED, void *context)
{
    end_session(context, WEBSOCKET_NORMAL, NULL);
}

static void open_session(struct http_request *request, struct task_runner *task, const struct strlist *argv)
{
    static const struct websocket_handler handler = {NULL, on_message, on_drained, on_closed};
    static const struct command_observer observer = {on_output, on_ended, on_input_taken};
    struct command_request command = {
        .argv = argv, .input = true, .terminal = http_query_flag(request, "tty")};
    struct exec_session *session = NEW(struct exec_session);
    session->socket = websocket_accept(request, &handler, session);
    if (!session->socket) {
        free(session);
        return;
    }
    /* Its arguments may hold secrets. */
    log_info("node", "running \"%s\" in task %s of allocation %.8s", argv->items[0],
             task_runner_machine(task)->name, task->allocation->state->report.id);
    session->command = task_runner_command(task, command, &observer, session);
}

static void execute(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    struct task_runner *task = runner ? client_task(request, runner, http_query(request, "task")) : NULL;
    if (!task)
        return;
    const char *command = text_or_empty(http_query(request, "command"));
    AUTO(strlist_clear) struct strlist argv = {0};
    struct error err;

    if (runner->node->options.config->disable_remote_exec)
        http_reply_text(request, 403, "Permission denied: this node has disable_remote_exec");
    else if (json_decode(&type_strlist, command, strlen(command), 0, &argv, &err) < 0 || !argv.len ||
             text_is_empty(argv.items[0]))
        http_reply_text(request, 400, "command must be a JSON array of strings, the program first");
    else if (!task_runner_is_running(task))
        http_reply_text(request, 409, "task \"%s\" is not running", task_runner_machine(task)->name);
    else
        open_session(request, task, &argv);
}

const struct route client_exec_routes[] = {
    {METHOD_GET, "/v1/client/allocation/:id/exec", MAY_EXEC, execute},
    {0},
};
