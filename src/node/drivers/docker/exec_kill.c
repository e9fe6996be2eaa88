#include "node/drivers/docker/exec_kill.h"

#include "base/processes.h"
#include "net/loop.h"
#include "net/workers.h"
#include "node/drivers/docker/engine.h"

#include <string.h>
#include <unistd.h>

enum {
    MAX_LOOKS = 100, /* For a command that the engine is still starting. */
    MAX_PASSES = 200,
    PASS_PAUSE_MICROSECONDS = 5000,
};
#define LOOK_PAUSE (50 * MILLISECOND)

static const char kill_script[] =
    "for pass in 1 2 3; do for p in /proc/[0-9]*; do "
    "case $(cat $p/environ) in *\"$0\"*) kill -9 ${p#/proc/};; esac; done; done 2>/dev/null";

struct exec_kill {
    struct exec_identity exec;
    pid_t pid; /* Of the command itself, if it is running. */
    int looks;
    bool working, closed, killed_from_host;
    struct http_call *call;
    struct timer timer;
    struct work work;
    void (*done)(void *context);
    void *context;
    struct link link;
};

static struct list kills;

static void look(struct timer *timer);

static void finish(struct exec_kill *kill)
{
    link_remove(&kill->link);
    if (kill->done)
        kill->done(kill->context);
    http_call_cancel(kill->call);
    timer_stop(&kill->timer);
    free(kill->exec.container_id);
    free(kill->exec.exec_id);
    free(kill->exec.marker);
    free(kill);
}

/* The engine may be on another machine, or number processes in another namespace. */
static bool is_in_container(const struct exec_kill *kill, pid_t pid)
{
    AUTO(buf_clear) struct buf cgroups = {0};
    return pid > 0 && process_read(pid, "cgroup", &cgroups) &&
           strstr(buf_text(&cgroups), kill->exec.container_id);
}

static bool is_of_command(const struct exec_kill *kill, pid_t pid)
{
    struct process_status status;
    AUTO(buf_clear) struct buf environment = {0};
    if (!process_read_status(pid, &status) || status.zombie)
        return false;
    return (kill->pid > 0 && status.session == kill->pid) ||
           (process_read(pid, "environ", &environment) &&
            memmem(buf_text(&environment), environment.len, kill->exec.marker, strlen(kill->exec.marker)));
}

/* Orphans go to the container's process 1, or to the engine's shim if it shares the host's processes. */
static bool kill_once(const struct exec_kill *kill)
{
    struct process_status first;
    AUTO(free_vec) struct pids suspects = {0};
    if (process_read_status(kill->exec.container_pid, &first))
        process_children(first.parent, &suspects);
    process_children(kill->exec.container_pid, &suspects);
    bool found = false;
    vec_each (pid, &suspects)
        if (is_of_command(kill, *pid) && is_in_container(kill, *pid))
            found |= process_kill_tree(*pid);
    return found;
}

static void kill_from_host(struct work *work)
{
    struct exec_kill *kill = CONTAINER_OF(work, struct exec_kill, work);
    kill->killed_from_host = geteuid() == 0 && is_in_container(kill, kill->exec.container_pid);
    for (int pass = 0; kill->killed_from_host && pass < MAX_PASSES && kill_once(kill); pass++)
        usleep(PASS_PAUSE_MICROSECONDS);
}

static void on_script_ended(UNUSED struct http_response *response, UNUSED const struct net_failure *failure,
                            void *context)
{
    struct exec_kill *kill = context;
    kill->call = NULL;
    finish(kill);
}

static void on_script_created(struct http_response *response, const struct net_failure *failure,
                              void *context)
{
    struct exec_kill *kill = context;
    kill->call = NULL;
    AUTO(value_clear) struct value created = {0};
    if (engine_decode(response, failure, &type_value, &created, NULL) < 0) {
        finish(kill);
        return;
    }
    AUTO(free_text)
    char *target = text_format("/exec/%s/start", text_or_empty(value_get_string(&created, "Id")));
    kill->call = engine_call(
        &(struct http_call_options){
            .method = "POST", .target = target, .body = "{}", .body_len = 2, .timeout = 10 * SECOND},
        on_script_ended, kill);
}

static void kill_from_inside(struct exec_kill *kill)
{
    AUTO(buf_clear) struct buf body = {0};
    struct json_writer *json = &(struct json_writer){.out = &body};
    const char *const argv[] = {"sh", "-c", kill_script, kill->exec.marker};
    json_begin_object(json);
    json_bool(json_key(json, "AttachStdout"), true);
    json_begin_array(json_key(json, "Cmd"));
    for (size_t i = 0; i < ARRAY_LEN(argv); i++)
        json_string(json, argv[i]);
    json_end_array(json);
    json_end_object(json);
    AUTO(free_text) char *target = text_format("/containers/%s/exec", kill->exec.container_id);
    kill->call = engine_call(
        &(struct http_call_options){
            .method = "POST", .target = target, .body = body.data, .body_len = body.len},
        on_script_created, kill);
}

static void on_work_done(struct work *work)
{
    struct exec_kill *kill = CONTAINER_OF(work, struct exec_kill, work);
    kill->working = false;
    if (kill->killed_from_host || kill->closed)
        finish(kill);
    else
        kill_from_inside(kill);
}

static void on_inspected(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct exec_kill *kill = context;
    kill->call = NULL;
    AUTO(value_clear) struct value exec = {0};
    bool known = engine_decode(response, failure, &type_value, &exec, NULL) == 0;
    const struct value *pid = value_get(&exec, "Pid"), *code = value_get(&exec, "ExitCode");
    bool has_ended = code && code->kind == VALUE_INT;
    kill->pid = !has_ended && pid && pid->kind == VALUE_INT ? (pid_t)pid->integer : 0;
    if (known && !has_ended && kill->pid == 0 && ++kill->looks < MAX_LOOKS) {
        timer_set_after(&kill->timer, LOOK_PAUSE, look);
        return;
    }
    kill->working = true;
    work_submit(&kill->work, WORK_SLOW, kill_from_host, on_work_done);
}

static void look(struct timer *timer)
{
    struct exec_kill *kill = CONTAINER_OF(timer, struct exec_kill, timer);
    AUTO(free_text) char *target = text_format("/exec/%s/json", kill->exec.exec_id);
    kill->call =
        engine_call(&(struct http_call_options){.target = target, .timeout = 5 * SECOND}, on_inspected, kill);
}

struct exec_kill *exec_kill_begin(const struct exec_identity *exec, void (*done)(void *context),
                                  void *context)
{
    struct exec_kill *kill = NEW(struct exec_kill);
    kill->exec = (struct exec_identity){text_dup(exec->container_id), text_dup(exec->exec_id),
                                        text_dup(exec->marker), exec->container_pid};
    kill->done = done;
    kill->context = context;
    list_append(&kills, &kill->link);
    look(&kill->timer);
    return kill;
}

void exec_kill_detach(struct exec_kill *kill)
{
    kill->done = NULL;
}

void exec_kills_close(void)
{
    list_each (kill, &kills, struct exec_kill, link) {
        kill->done = NULL;
        kill->closed = true;
        if (!kill->working) {
            kill_from_host(&kill->work);
            finish(kill);
        }
    }
}
