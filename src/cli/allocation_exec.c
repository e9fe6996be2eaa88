/* `alloc exec`: joins this process's input and output to a command in a task. */
#include "base/encoding.h"
#include "base/json.h"
#include "cli/allocation_choice.h"
#include "cli/output.h"
#include "net/loop.h"
#include "net/websocket.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

struct remote {
    struct client *client;
    struct websocket *socket;
    int status; /* -1 until the command's exit code is known. */
    bool has_terminal;
    struct termios usual_modes;
    struct signal_watch resize;

    bool input_is_open;
    struct fd_watch input;  /* For a pipe or a terminal. */
    struct deferred reread; /* For a file, which is always ready. */
    char escape;            /* After a line's end and before a dot, it hangs up. 0 for none. */
    char recent[2];
};

static void send_text(const struct remote *remote, const char *text)
{
    websocket_send_text(remote->socket, text, strlen(text));
}

static void send_size(struct signal_watch *watch)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0)
        return;
    AUTO(free_text)
    char *message = text_format("{\"tty_size\":{\"height\":%u,\"width\":%u}}", size.ws_row, size.ws_col);
    send_text(CONTAINER_OF(watch, struct remote, resize), message);
}

static void pause_input(struct remote *remote)
{
    fd_watch_stop(&remote->input);
    defer_cancel(&remote->reread);
}

static bool asks_to_hang_up(struct remote *remote, const char *typed, size_t len)
{
    for (size_t i = 0; remote->escape && i < len; i++) {
        if (strchr("\r\n", remote->recent[0]) && remote->recent[1] == remote->escape && typed[i] == '.')
            return true;
        remote->recent[0] = remote->recent[1];
        remote->recent[1] = typed[i];
    }
    return false;
}

static void forward_input(struct remote *remote)
{
    char data[16384];
    ssize_t len = read(STDIN_FILENO, data, sizeof data);
    if (len < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (len <= 0) {
        remote->input_is_open = false;
        pause_input(remote);
        send_text(remote, "{\"stdin\":{\"close\":true}}");
    } else if (asks_to_hang_up(remote, data, (size_t)len)) {
        error_set(&remote->client->err, "hung up");
        loop_stop();
    } else {
        AUTO(buf_clear) struct buf message = {0};
        buf_add_text(&message, "{\"stdin\":{\"data\":\"");
        buf_add_base64(&message, data, (size_t)len);
        buf_add_text(&message, "\"}}");
        if (!websocket_send_text(remote->socket, message.data, message.len))
            pause_input(remote);
    }
}

static void on_input(struct fd_watch *watch, UNUSED unsigned events)
{
    forward_input(CONTAINER_OF(watch, struct remote, input));
}

static void on_reread(struct deferred *deferred)
{
    defer(deferred, on_reread);
    forward_input(CONTAINER_OF(deferred, struct remote, reread));
}

static void resume_input(void *context)
{
    struct remote *remote = context;
    struct stat input = {0};
    fstat(STDIN_FILENO, &input);
    if (remote->input_is_open && (isatty(STDIN_FILENO) || S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)))
        fd_watch_start(&remote->input, STDIN_FILENO, FD_READABLE, on_input);
    else if (remote->input_is_open)
        defer(&remote->reread, on_reread);
}

static void on_opened(void *context)
{
    struct remote *remote = context;
    if (remote->has_terminal) {
        struct termios raw = remote->usual_modes;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        signal_watch_start(&remote->resize, SIGWINCH, send_size);
        send_size(&remote->resize);
    }
    if (!remote->input_is_open)
        send_text(remote, "{\"stdin\":{\"close\":true}}");
    resume_input(remote);
}

static void on_message(const char *data, size_t len, void *context)
{
    struct remote *remote = context;
    AUTO(value_clear) struct value message = {0};
    json_decode(&type_value, data, len, 0, &message, NULL);
    bool is_error = *text_at(&message, "stderr.data");
    const char *encoded = text_at(&message, is_error ? "stderr.data" : "stdout.data");
    AUTO(buf_clear) struct buf output = {0};
    base64_decode(encoded, strlen(encoded), &output);
    if (is_error)
        fwrite(buf_text(&output), 1, output.len, stderr);
    else
        print_bytes(output.data, output.len);
    if (bool_at(&message, "exited")) {
        remote->status = (int)(int_at(&message, "result.exit_code") & 0xff);
        loop_stop();
    }
}

static void on_closed(UNUSED int code, const char *reason, void *context)
{
    error_set(&((struct remote *)context)->client->err, "failed to exec into task: %s",
              text_or(reason, "the connection ended"));
    loop_stop();
}

static int converse(struct remote *remote, const char *target)
{
    static const struct websocket_handler handler = {on_opened, on_message, resume_input, on_closed};
    AUTO(free_text) char *whole = client_target(remote->client, target);
    remote->socket = websocket_connect(remote->client->http, whole, NULL, &handler, remote);
    loop_run();
    pause_input(remote);
    signal_watch_stop(&remote->resize);
    websocket_close(remote->socket, WEBSOCKET_NORMAL, NULL);
    if (remote->has_terminal)
        tcsetattr(STDIN_FILENO, TCSANOW, &remote->usual_modes);
    return remote->status;
}

static int execute(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    struct remote remote = {.client = client, .status = -1, .input_is_open = true};
    flag_value(invocation, "i", &remote.input_is_open);
    bool wants_terminal = remote.input_is_open && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    flag_value(invocation, "t", &wants_terminal);
    remote.has_terminal = wants_terminal && tcgetattr(STDIN_FILENO, &remote.usual_modes) == 0;
    const char *escape = text_or(flag_text(invocation, "e"), "~");
    if (strlen(escape) > 1 && !text_equal(escape, "none"))
        return error_set(&client->err, "-e takes one character, or \"none\"");
    if (remote.has_terminal && !escape[1])
        remote.escape = *escape;

    AUTO(value_clear) struct value allocation = {0};
    const char *task = choose_allocation(client, &allocation) < 0
                           ? NULL
                           : choose_task(client, &allocation, flag_text(invocation, "task"));
    if (!task)
        return -1;
    struct strlist words = {(char **)invocation->operands.items + 1, invocation->operands.len - 1};
    AUTO(free_text) char *command = json_encode_text(&type_strlist, &words, 0);
    AUTO(free_text)
    char *target = client_path("/v1/client/allocation/%s/exec?task=%s&tty=%s&command=%s",
                               text_at(&allocation, "ID"), task, bool_text(wants_terminal), command);
    return converse(&remote, target);
}

static const struct flag exec_flags[] = {
    TASK_FLAG,
    JOB_FLAG,
    {"i", NULL, "Pass standard input on. On by default."},
    {"t", NULL, "Give the command a terminal. On by default when this is one."},
    {"e", "CHARACTER",
     "Typed at the start of a line, this and a dot hang up. The default is ~; or \"none\"."},
    {0},
};

const struct command allocation_exec_commands[] = {
    {
        .name = "alloc exec",
        .alias = "exec",
        .operands = "ALLOCATION COMMAND...",
        .least = 2,
        .most = ANY_NUMBER,
        .summary = "Run a command inside a task",
        .details = "Exits with the command's code. Flags go before ALLOCATION.",
        .example = "muster alloc exec -job web /bin/sh",
        .flags = {exec_flags, client_flags},
        .flags_first = true,
        .ask = execute,
    },
    {0},
};
