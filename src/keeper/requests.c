#include "keeper/requests.h"

#include "base/log.h"
#include "keeper/commands.h"
#include "keeper/runs.h"
#include "keeper/succession.h"

static const char *own_identity;

static void warn(const char *text)
{
    AUTO(free_text) char *copy = text_dup(text);
    if (kept_runs.agent)
        connection_send(kept_runs.agent, KEEPER_WARNING, &(struct keeper_message){.error = copy});
    else
        log_warn("keeper", "%s", text);
}

static void prune(void)
{
    dict_each (run, &kept_runs.by_key, struct kept_run)
        if (!run->claimed)
            kept_run_release(run);
}

static void answer_usage(const struct kept_run *run, char *key)
{
    struct keeper_usage usage = {0};
    bool running = run && kept_run_usage(run, &usage);
    connection_send(kept_runs.agent, KEEPER_USAGE,
                    &(struct keeper_message){.run = key, .usage = running ? &usage : NULL});
}

static void handle_unknown_run(enum keeper_frame_kind kind, struct keeper_message *request)
{
    if (kind == KEEPER_START)
        kept_run_start(request);
    else if (kind == KEEPER_ATTACH)
        connection_send(kept_runs.agent, KEEPER_MISSING, &(struct keeper_message){.run = request->run});
}

static bool on_agent_frame(struct connection *connection, const struct keeper_frame *frame)
{
    AUTO(clear_keeper_message) struct keeper_message request = {0};
    if (connection != kept_runs.agent || keeper_read_message(frame, &request, NULL) < 0)
        return false;
    if (frame->kind == KEEPER_PRUNE) {
        prune();
        return true;
    }
    if (!run_key_is_valid(request.run))
        return false;

    struct kept_run *run = dict_get(&kept_runs.by_key, request.run);
    if (frame->kind == KEEPER_USAGE)
        answer_usage(run, request.run);
    else if (!run)
        handle_unknown_run(frame->kind, &request);
    else if (frame->kind == KEEPER_START || frame->kind == KEEPER_ATTACH)
        kept_run_attach(run);
    else if (frame->kind == KEEPER_SIGNAL)
        kept_run_signal(run, (int)request.signal);
    else if (frame->kind == KEEPER_KILL)
        kept_run_kill(run);
    else if (frame->kind == KEEPER_RELEASE)
        kept_run_release(run);
    return true;
}

static void on_agent_closed(struct connection *connection)
{
    if (connection == kept_runs.agent)
        kept_runs.agent = NULL;
}

static const struct connection_handler agent_handler = {.frame = on_agent_frame, .closed = on_agent_closed};

static void greet(struct connection *connection, struct keeper_message *hello)
{
    struct keeper_message answer = {.version = KEEPER_PROTOCOL_VERSION};
    struct error err;
    if (!text_is_empty(hello->program) && !text_is_empty(hello->identity) &&
        !text_equal(hello->identity, own_identity)) {
        kept_commands_kill_all();
        succession_execute(hello->program, hello->identity, &err);
        error_wrap(&err, "the keeper could not upgrade itself");
        answer.error = err.message;
    }
    connection_send(connection, KEEPER_HELLO, &answer);
    if (hello->version != KEEPER_PROTOCOL_VERSION)
        return;

    connection->handler = &agent_handler;
    kept_runs.agent = connection;
    dict_each (run, &kept_runs.by_key, struct kept_run)
        run->claimed = false;
}

static bool on_first_frame(struct connection *connection, const struct keeper_frame *frame)
{
    AUTO(clear_keeper_message) struct keeper_message request = {0};
    if (keeper_read_message(frame, &request, NULL) < 0)
        return false;
    if (frame->kind == KEEPER_HELLO)
        greet(connection, &request);
    else if (frame->kind == KEEPER_COMMAND && request.version == KEEPER_PROTOCOL_VERSION)
        kept_command_start(connection, &request);
    else
        return false;
    return true;
}

int requests_serve(const char *identity, int inherited_fd, struct error *err)
{
    static const struct connection_handler newcomer = {.frame = on_first_frame};
    own_identity = identity;
    output_warn = warn;
    return connections_listen(&newcomer, inherited_fd, err);
}
