/* A command in a raw_exec or exec task, over a connection of its own to the keeper. */
#include "node/drivers/keeper_link.h"
#include "node/drivers/process_driver.h"

enum {
    INPUT_FRAME_BYTES = 64 * 1024
};

struct process_command {
    struct command command;
    struct stream *stream;
};

static struct stream *stream_of(struct command *command)
{
    return CONTAINER_OF(command, struct process_command, command)->stream;
}

static size_t write_input(struct command *command, const void *data, size_t len)
{
    AUTO(buf_clear) struct buf frames = {0};
    if (len == 0)
        keeper_add_frame(&frames, KEEPER_INPUT, NULL, 0);
    for (size_t at = 0; at < len; at += INPUT_FRAME_BYTES)
        keeper_add_frame(&frames, KEEPER_INPUT, (const char *)data + at, MIN(len - at, INPUT_FRAME_BYTES));
    stream_write(stream_of(command), frames.data, frames.len);
    return stream_unsent(stream_of(command));
}

static void on_drained(UNUSED struct stream *stream, void *context)
{
    command_report_drained(context);
}

static void resize(struct command *command, int rows, int columns)
{
    keeper_stream_send(stream_of(command), KEEPER_RESIZE,
                       &(struct keeper_message){.rows = rows, .columns = columns});
}

static void pause_output(struct command *command, bool paused)
{
    (paused ? stream_pause : stream_resume)(stream_of(command));
}

static void kill_command(struct command *command)
{
    keeper_stream_send(stream_of(command), KEEPER_KILL, &(struct keeper_message){0});
}

static void close_command(struct command *command)
{
    stream_free(stream_of(command));
}

static void on_closed(UNUSED struct stream *stream, UNUSED const struct net_failure *failure, void *context)
{
    static const struct error lost = {.kind = ERROR_UNAVAILABLE,
                                      .message = "the keeper restarted while the command ran"};
    command_finish(context, -1, &lost);
}

static bool take_frame(const struct keeper_frame *frame, void *context)
{
    struct command *command = context;
    if (frame->kind == KEEPER_STDOUT || frame->kind == KEEPER_STDERR) {
        command_report_output(command, frame->kind == KEEPER_STDOUT ? 1 : 2, frame->data, frame->len);
        return command->observer != NULL;
    }
    AUTO(clear_keeper_message) struct keeper_message last = {0};
    struct error err;
    if (keeper_read_message(frame, &last, &err) < 0)
        command_finish(command, -1, &err);
    else if (frame->kind == KEEPER_EXITED)
        command_finish(command, (int)last.exit.code, NULL);
    else
        command_finish(command,
                       error_of_kind(&err, last.permanent ? ERROR_INVALID : ERROR_UNAVAILABLE, "%s",
                                     text_or_empty(last.error)),
                       &err);
    return false;
}

static void on_readable(struct stream *stream, void *context)
{
    if (keeper_stream_read(stream, take_frame, context) < 0)
        on_closed(stream, NULL, context);
}

struct command *process_command_start(struct run *run, const struct command_request *request)
{
    static const struct stream_handler handler = {
        .readable = on_readable, .drained = on_drained, .closed = on_closed};
    static const struct command_backend backend = {write_input, resize, pause_output, kill_command,
                                                   close_command};
    struct process_command *process = NEW(struct process_command);
    struct error err;
    process->stream = keeper_connect(&handler, &process->command, &err);
    if (!process->stream) {
        free(process);
        err.kind = ERROR_UNAVAILABLE;
        return command_refused(&err);
    }
    AUTO(clear_keeper_message)
    struct keeper_message message = {
        .version = KEEPER_PROTOCOL_VERSION,
        .run = text_dup(run->key),
        .launch.user = text_dup(request->user),
        .input = request->input,
        .terminal = request->terminal,
    };
    strlist_add_all(&message.launch.argv, request->argv);
    environment_to_list(request->env, &message.launch.env);
    keeper_stream_send(process->stream, KEEPER_COMMAND, &message);
    process->command.backend = &backend;
    return &process->command;
}
