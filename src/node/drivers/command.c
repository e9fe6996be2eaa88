/* The part of running a command in a task that is the same for every driver. */
#include "node/drivers/backend.h"

enum {
    INPUT_BACKLOG_BYTES = 256 * 1024
};

struct script {
    struct buf output;
    size_t max_output;
    void (*done)(void *context, const struct command_result *result, const struct buf *output);
    void *context;
};

static struct list commands;

static void free_command(struct command *command)
{
    link_remove(&command->link);
    defer_cancel(&command->later);
    if (command->script)
        buf_clear(&command->script->output);
    free(command->script);
    free(command->refusal);
    free(command);
}

static void free_later(struct deferred *deferred)
{
    free_command(CONTAINER_OF(deferred, struct command, later));
}

void command_cancel(struct command *command)
{
    command->observer = NULL;
    timer_stop(&command->timeout);
    if (command->backend)
        TAKE(command->backend)->close(command);
    defer_cancel(&command->later);
    defer(&command->later, free_later);
}

void command_finish(struct command *command, int code, const struct error *err)
{
    const struct command_observer *observer = command->observer;
    if (!observer)
        return;
    struct error copy = err ? *err : (struct error){0};
    command_cancel(command);
    observer->ended(command->context, &(struct command_result){code, command->timed_out, err ? &copy : NULL});
}

void command_report_output(struct command *command, int stream, const char *data, size_t len)
{
    if (command->observer && len > 0)
        command->observer->output(command->context, stream, data, len);
}

static void report_refusal(struct deferred *deferred)
{
    struct command *command = CONTAINER_OF(deferred, struct command, later);
    command_finish(command, -1, command->refusal);
}

struct command *command_refused(const struct error *err)
{
    struct command *command = NEW(struct command);
    command->refusal = mem_dup(err, sizeof *err);
    defer(&command->later, report_refusal);
    return command;
}

static void on_timeout(struct timer *timer)
{
    struct command *command = CONTAINER_OF(timer, struct command, timeout);
    command->timed_out = true;
    command->backend->kill(command);
}

struct command *driver_command(struct run *run, const struct command_request *request,
                               const struct command_observer *observer, void *context)
{
    static const struct error not_running = {ERROR_UNAVAILABLE, .message = "the task is not running"};
    struct command *command =
        run->started && run->observer ? run->driver->command(run, request) : command_refused(&not_running);
    command->observer = observer;
    command->context = context;
    list_append(&commands, &command->link);
    if (request->timeout > 0 && command->backend)
        timer_set_after(&command->timeout, request->timeout, on_timeout);
    return command;
}

bool command_write(struct command *command, const void *data, size_t len)
{
    return !command->backend || len == 0 || command->backend->write(command, data, len) < INPUT_BACKLOG_BYTES;
}

void command_report_drained(struct command *command)
{
    if (command->observer && command->observer->drained)
        command->observer->drained(command->context);
}

void command_close_input(struct command *command)
{
    if (command->backend)
        command->backend->write(command, NULL, 0);
}

void command_resize(struct command *command, int rows, int columns)
{
    if (command->backend)
        command->backend->resize(command, rows, columns);
}

void command_pause(struct command *command, bool paused)
{
    if (command->backend)
        command->backend->pause(command, paused);
}

static void collect_output(void *context, UNUSED int stream, const char *data, size_t len)
{
    struct script *script = context;
    buf_add(&script->output, data, len);
    if (script->output.len > script->max_output)
        buf_consume(&script->output, script->output.len - script->max_output);
}

static void on_script_ended(void *context, const struct command_result *result)
{
    struct script *script = context;
    script->done(script->context, result, &script->output);
}

struct command *driver_script(struct run *run, const struct command_request *request, size_t max_output,
                              void (*done)(void *context, const struct command_result *result,
                                           const struct buf *output),
                              void *context)
{
    static const struct command_observer collector = {collect_output, on_script_ended};
    struct script *script = NEW(struct script);
    *script = (struct script){.max_output = max_output, .done = done, .context = context};
    struct command *command = driver_command(run, request, &collector, script);
    command->script = script;
    return command;
}

void commands_close(void)
{
    list_each (command, &commands, struct command, link) {
        command_cancel(command);
        free_command(command);
    }
}
