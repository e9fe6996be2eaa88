/* Gives a task the token that its `identity` block asks for, and the socket of the task API. */
#include "net/listener.h"
#include "net/workers.h"
#include "node/allocation_runner.h"
#include "node/registry/task_socket.h"
#include "node/task_files.h"
#include "node/task_steps.h"
#include "node/task_token.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN_FILE "nomad_token"
#define SOCKET_FILE "api.sock"

/* The part that blocks. It outlives a step that is closed meanwhile. */
struct furnishing {
    struct work work;
    struct identity_step *step; /* NULL once it is of no use. */
    char *directory, *user;
    char *token; /* NULL unless it is wanted as a file. */

    int secrets;   /* -1 after a failure. */
    int64_t owner; /* -1 for everyone. */
    struct error err;
};

struct identity_step {
    struct task_runner *task;
    bool is_preparing;
    struct server_call *call;
    struct timer retry;
    unsigned failures;
    struct furnishing *furnishing;
    int secrets; /* The listener's path leads through it. */
    struct listener *listener;
};

static void finish(struct identity_step *step, struct error *err)
{
    if (err)
        error_wrap(err, "identity");
    if (step->is_preparing)
        task_step_done(step->task, "Setup Failure", err);
    else if (err)
        task_runner_event(step->task, "Identity", "%s", err->message);
}

/* ---- The socket ---- */

static void on_caller(int fd, UNUSED const struct ip *peer, void *context)
{
    const struct node_options *options = &((struct identity_step *)context)->task->allocation->node->options;
    options->serve_task(options->context, fd);
}

/* By descriptor, since the task can put a link in its place. */
static int hand_over_socket(int secrets, int64_t owner, struct error *err)
{
    AUTO(close_fd) int socket = openat(secrets, SOCKET_FILE, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (socket < 0 || fstat(socket, &status) < 0 || !S_ISSOCK(status.st_mode) || status.st_nlink != 1)
        return error_set(err, "secrets/" SOCKET_FILE " was replaced while it was being made");
    AUTO(free_text) char *path = text_format("/proc/self/fd/%d", socket);
    if ((owner < 0 ? chmod(path, 0666) : chown(path, (uid_t)owner, (gid_t)-1)) < 0)
        return error_errno(err, "give secrets/" SOCKET_FILE " to the task");
    return 0;
}

static int start_listening(struct identity_step *step, int64_t owner, struct error *err)
{
    /* The whole path may be too long for a socket's address. */
    AUTO(free_text) char *path = text_format("/proc/self/fd/%d/" SOCKET_FILE, step->secrets);
    step->listener = listener_open(&(struct listen_address){path}, on_caller, step, err);
    return step->listener ? hand_over_socket(step->secrets, owner, err) : -1;
}

/* ---- The secrets directory ---- */

static int write_token(int fd, const void *token, struct error *err)
{
    return file_write_all(fd, token, strlen(token), err);
}

static void run_furnishing(struct work *work)
{
    struct furnishing *job = CONTAINER_OF(work, struct furnishing, work);
    uid_t user;
    if (!text_is_empty(job->user)) {
        if (task_user_find(job->user, &user, &job->err) < 0)
            return;
        job->owner = user;
    }
    AUTO(free_text) char *path = text_format("%s/secrets", job->directory);
    AUTO(close_fd) int secrets = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (secrets < 0) {
        error_errno(&job->err, "open \"%s\"", path);
        return;
    }
    struct file_ownership ownership = {job->owner < 0 ? 0644 : 0600, job->owner, -1};
    if (!job->token ||
        beneath_replace(secrets, TOKEN_FILE, ownership, write_token, job->token, &job->err) == 0)
        job->secrets = take_fd(&secrets);
}

static void end_furnishing(struct work *work)
{
    AUTO(free_memory) struct furnishing *job = CONTAINER_OF(work, struct furnishing, work);
    free(job->directory);
    free(job->user);
    free(job->token);
    struct identity_step *step = job->step;
    if (!step) {
        close_fd(&job->secrets);
        return;
    }
    step->furnishing = NULL;
    step->secrets = job->secrets;
    bool failed = step->secrets < 0 || start_listening(step, job->owner, &job->err) < 0;
    finish(step, failed ? &job->err : NULL);
}

static void furnish(struct identity_step *step)
{
    const struct task *spec = task_runner_task(step->task);
    struct furnishing *job = step->furnishing = NEW(struct furnishing);
    *job = (struct furnishing){
        .step = step,
        .directory = task_runner_directory(step->task),
        .user = text_dup(task_host_user(step->task)),
        .token = spec->identity && spec->identity->file ? text_dup(task_runner_preparation(step->task)->token)
                                                        : NULL,
        .secrets = -1,
        .owner = -1,
    };
    work_submit(&job->work, WORK_SLOW, run_furnishing, end_furnishing);
}

/* ---- The token ---- */

static void ask(struct timer *timer);

static void on_token(void *context, void *reply, const struct error *err)
{
    struct identity_step *step = context;
    step->call = NULL;
    if (!err) {
        text_set(&task_runner_preparation(step->task)->token, ((struct signed_token *)reply)->jwt);
        furnish(step);
    } else if (err->kind == ERROR_UNAVAILABLE) {
        timer_set_after(&step->retry, server_retry_delay(++step->failures), ask);
        if (step->failures == 1)
            task_runner_event(step->task, "Identity", "Waiting for the servers to sign the task's token: %s",
                              err->message);
    } else {
        struct error refusal = *err;
        finish(step, &refusal);
    }
}

static void ask(struct timer *timer)
{
    struct identity_step *step = CONTAINER_OF(timer, struct identity_step, retry);
    step->call = task_token_ask(step->task, &(struct task_token_request){.done = on_token, .context = step});
}

/* ---- The step ---- */

static void note_mention(char **text, void *is_mentioned)
{
    *(bool *)is_mentioned |= strstr(text_or_empty(*text), SOCKET_FILE) != NULL;
}

/* A socket for every task would hold thousands of descriptors that nothing uses. */
static bool wants_socket(const struct task *spec)
{
    bool is_wanted = spec->identity != NULL;
    type_visit_strings(&type_task, (struct task *)spec, 0, note_mention, &is_wanted);
    return is_wanted;
}

static void *open_identity(struct task_runner *task)
{
    if (!wants_socket(task_runner_task(task)))
        return NULL;
    struct identity_step *step = NEW(struct identity_step);
    *step = (struct identity_step){.task = task, .secrets = -1};
    return step;
}

static void stop_all(struct identity_step *step)
{
    server_call_cancel(TAKE(step->call));
    timer_stop(&step->retry);
    if (step->furnishing)
        TAKE(step->furnishing)->step = NULL;
    listener_close(TAKE(step->listener));
    close_fd(&step->secrets);
}

/* The token is kept in the allocation's record, so a restart of the task or the agent needs no server. */
static void begin(struct identity_step *step, bool is_preparing)
{
    stop_all(step);
    step->is_preparing = is_preparing;
    const struct task_identity *wanted = task_runner_task(step->task)->identity;
    if (wanted && (wanted->env || wanted->file) && text_is_empty(task_runner_preparation(step->task)->token))
        ask(&step->retry);
    else
        furnish(step);
}

static void prepare_identity(void *state)
{
    begin(state, true);
}

static void resume_identity(void *state)
{
    begin(state, false);
}

static void close_identity(void *state)
{
    stop_all(state);
    free(state);
}

const struct task_step identity_step = {open_identity, prepare_identity, resume_identity, close_identity};
