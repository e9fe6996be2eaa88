#include "keeper/commands.h"

#include "base/file.h"
#include "keeper/descriptors.h"
#include "keeper/runs.h"
#include "keeper/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* What a pipe can hold at most, unless root raises the limit. */
    FINAL_OUTPUT_MAX_BYTES = 1 << 20,
    END_OF_FILE_KEY = 4, /* ^D */
};

struct command_output {
    struct watch watch;
    struct kept_command *command;
    enum keeper_frame_kind kind;
};

struct kept_command {
    struct link link;
    struct connection *connection; /* NULL after a hang-up. */
    struct child child;
    bool terminal, input_ended;
    struct watch input;
    struct buf unwritten;
    struct command_output outputs[2];
    struct keeper_exit exit;
    struct sweep sweep;
};

static struct list commands;

static void watch_outputs(struct kept_command *command)
{
    bool backed_up = command->connection && command->connection->output.len > 0;
    for (size_t i = 0; i < ARRAY_LEN(command->outputs); i++)
        watch_for(&command->outputs[i].watch, backed_up ? 0 : EPOLLIN);
}

static size_t relay_output(struct command_output *output)
{
    char data[16 * 1024];
    ssize_t got = output->watch.fd < 0 ? 0 : read(output->watch.fd, data, sizeof data);
    if (got > 0)
        connection_send_raw(output->command->connection, output->kind, data, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        watch_close(&output->watch);
    return (size_t)MAX(got, 0);
}

static void on_output(struct watch *watch, UNUSED uint32_t events)
{
    struct command_output *output = CONTAINER_OF(watch, struct command_output, watch);
    relay_output(output);
    watch_outputs(output->command);
}

static void on_input_writable(struct watch *watch, uint32_t events)
{
    struct kept_command *command = CONTAINER_OF(watch, struct kept_command, input);
    struct buf *unwritten = &command->unwritten;
    ssize_t written = write(watch->fd, unwritten->data, unwritten->len);
    if (written >= 0)
        buf_consume(unwritten, (size_t)written);
    else if (errno != EAGAIN || events & EPOLLHUP)
        buf_clear(unwritten);

    watch_for(watch, unwritten->len > 0 ? EPOLLOUT : 0);
    connection_pause(command->connection, unwritten->len > 0);
    if (unwritten->len == 0 && command->input_ended && !command->terminal)
        watch_close(watch);
}

static void take_input(struct kept_command *command, const struct keeper_frame *frame)
{
    buf_add(&command->unwritten, frame->data, frame->len);
    command->input_ended = frame->len == 0;
    if (command->input_ended && command->terminal)
        buf_add_char(&command->unwritten, END_OF_FILE_KEY);
    on_input_writable(&command->input, 0);
}

static void resize(const struct kept_command *command, const struct keeper_frame *frame)
{
    AUTO(clear_keeper_message) struct keeper_message size = {0};
    if (command->terminal && keeper_read_message(frame, &size, NULL) == 0)
        ioctl(command->input.fd, TIOCSWINSZ,
              &(struct winsize){(unsigned short)size.rows, (unsigned short)size.columns});
}

static bool on_frame(struct connection *connection, const struct keeper_frame *frame)
{
    struct kept_command *command = connection->owner;
    if (command && frame->kind == KEEPER_INPUT)
        take_input(command, frame);
    else if (command && frame->kind == KEEPER_RESIZE)
        resize(command, frame);
    else if (command && frame->kind == KEEPER_KILL)
        process_kill_tree(command->child.pid);
    return true;
}

static void on_drained(struct connection *connection)
{
    if (connection->owner)
        watch_outputs(connection->owner);
}

static void on_hang_up(struct connection *connection)
{
    struct kept_command *command = connection->owner;
    if (!command)
        return;
    command->connection = NULL;
    process_kill_tree(command->child.pid);
}

static void free_command(struct kept_command *command)
{
    if (command->connection)
        command->connection->owner = NULL;
    connection_pause(command->connection, false);
    link_remove(&command->link);
    watch_close(&command->input);
    for (size_t i = 0; i < ARRAY_LEN(command->outputs); i++)
        watch_close(&command->outputs[i].watch);
    buf_clear(&command->unwritten);
    free(command);
}

static void on_swept(struct sweep *sweep)
{
    struct kept_command *command = CONTAINER_OF(sweep, struct kept_command, sweep);
    for (size_t i = 0; i < ARRAY_LEN(command->outputs); i++)
        for (size_t total = 0, got = 1; got > 0 && total < FINAL_OUTPUT_MAX_BYTES; total += got)
            got = relay_output(&command->outputs[i]);
    connection_send(command->connection, KEEPER_EXITED, &(struct keeper_message){.exit = command->exit});
    free_command(command);
}

static void on_child_ended(struct child *child, int wait_status)
{
    struct kept_command *command = CONTAINER_OF(child, struct kept_command, child);
    command->exit = exit_from_status(wait_status);
    sweep_begin(&command->sweep);
}

/* These three put the command's ends into `theirs`. */
static int open_terminal(struct kept_command *command, int theirs[3])
{
    int ours = command->input.fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (ours < 0 || unlockpt(ours) < 0 ||
        (command->outputs[0].watch.fd = fcntl(ours, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    for (size_t i = 0; i < 3; i++)
        if ((theirs[i] = ioctl(ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    return 0;
}

static int open_pipe(int *ours, int *theirs, bool we_write)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct kept_command *command, bool input, int theirs[3])
{
    if (input && open_pipe(&command->input.fd, &theirs[0], true) < 0)
        return -1;
    if (open_pipe(&command->outputs[0].watch.fd, &theirs[1], false) < 0)
        return -1;
    return open_pipe(&command->outputs[1].watch.fd, &theirs[2], false);
}

static void close_standard(struct spawn_request *request)
{
    for (size_t i = 0; i < ARRAY_LEN(request->standard); i++)
        close_fd(&request->standard[i]);
}

static pid_t start_process(struct kept_command *command, struct keeper_message *request, struct error *err)
{
    const struct kept_run *run = dict_get(&kept_runs.by_key, text_or_empty(request->run));
    if (!run || run->state != KEPT_RUNNING)
        return error_of_kind(err, ERROR_UNAVAILABLE, "the task is not running");
    if (request->launch.argv.len == 0)
        return error_of_kind(err, ERROR_INVALID, "no command was given");
    if (descriptors_allow_start(err) < 0)
        return -1;

    const struct run_record *record = &run->record;
    AUTO(close_standard)
    struct spawn_request spawn = {.tag = tag_for_command(record->tag),
                                  .standard = {-1, -1, -1},
                                  .terminal = request->terminal,
                                  .dies_with_us = true};
    if ((request->terminal ? open_terminal(command, spawn.standard)
                           : open_pipes(command, request->input, spawn.standard)) < 0)
        return error_errno(err, "create the command's input and output");
    command->sweep = (struct sweep){.tag = spawn.tag,
                                    .other_reaper = record->place.private_pid ? (pid_t)record->start.pid : 0,
                                    .done = on_swept};

    type_copy(&type_keeper_place, &request->launch.place, &record->place);
    if (!record->place.isolated)
        return spawn_plain(&request->launch, &spawn, err);
    struct isolation isolation = {
        .launch = request->launch, .cgroups = record->cgroups, .run_pid = record->start.pid};
    return spawn_isolated(&isolation, &spawn, -1, err);
}

void kept_command_start(struct connection *connection, struct keeper_message *request)
{
    static const struct connection_handler handler = {on_frame, on_drained, on_hang_up};
    struct kept_command *command = NEW(struct kept_command);
    connection->handler = &handler;
    connection->owner = command;
    command->connection = connection;
    command->terminal = request->terminal;
    command->input = (struct watch){.fd = -1, .ready = on_input_writable};
    command->outputs[0] = (struct command_output){{.fd = -1, .ready = on_output}, command, KEEPER_STDOUT};
    command->outputs[1] = (struct command_output){{.fd = -1, .ready = on_output}, command, KEEPER_STDERR};

    struct error err;
    pid_t pid = start_process(command, request, &err);
    if (pid < 0) {
        connection_send_failure(connection, NULL, &err);
        free_command(command);
        return;
    }
    command->sweep.session = pid;
    command->child = (struct child){.pid = pid, .ended = on_child_ended};
    child_watch(&command->child);
    list_append(&commands, &command->link);
    watch_outputs(command);
}

void kept_commands_kill_all(void)
{
    list_each (command, &commands, struct kept_command, link)
        process_kill_tree(command->child.pid);
}

bool kept_commands_exist(void)
{
    return list_first(&commands) != NULL;
}
