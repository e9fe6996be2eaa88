/* The commands that restart, signal and stop one allocation. */
#include "cli/allocation_choice.h"
#include "cli/monitor.h"
#include "cli/output.h"

/* Puts `request` to the allocation's node, with the task that the command line names, if it names one. */
static int act_on_tasks(struct client *client, const char *action, const char *task_member,
                        struct value *request)
{
    AUTO(value_clear) struct value allocation = {0};
    if (choose_allocation(client, &allocation) < 0)
        return -1;
    const char *task = text_or(flag_text(client->invocation, "task"), operand(client->invocation, 1));
    if (task && !choose_task(client, &allocation, task))
        return -1;
    value_set(request, task_member, value_of_string(task));
    return client_put(client, &type_value, request, NULL, "/v1/client/allocation/%s/%s",
                      text_at(&allocation, "ID"), action);
}

static int restart(struct client *client)
{
    AUTO(value_clear) struct value request = {0};
    value_set(&request, "AllTasks",
              (struct value){.kind = VALUE_BOOL, .boolean = flag_is_on(client->invocation, "all-tasks")});
    return act_on_tasks(client, "restart", "TaskName", &request);
}

static int send_signal(struct client *client)
{
    AUTO(value_clear) struct value request = {0};
    value_set(&request, "Signal", value_of_string(text_or(flag_text(client->invocation, "s"), "SIGKILL")));
    return act_on_tasks(client, "signal", "Task", &request);
}

static int stop(struct client *client)
{
    AUTO(value_clear) struct value allocation = {0};
    AUTO(value_clear) struct value answer = {0};
    if (choose_allocation(client, &allocation) < 0 ||
        client_put(client, NULL, NULL, &answer, "/v1/allocation/%s/stop?no_shutdown_delay=%s",
                   text_at(&allocation, "ID"),
                   bool_text(flag_is_on(client->invocation, "no-shutdown-delay"))) < 0)
        return -1;
    if (!flag_is_on(client->invocation, "detach"))
        return follow_outcome(client, &answer);
    say("%s\n", text_at(&answer, "EvalID"));
    return 0;
}

static const struct flag restart_flags[] = {
    {"all-tasks", NULL, "Also run again the tasks that have finished, in the order of their lifecycle."},
    TASK_FLAG,
    {0},
};
static const struct flag signal_flags[] = {
    {"s", "SIGNAL", "The signal. The default is SIGKILL."}, TASK_FLAG, {0}};
static const struct flag stop_flags[] = {
    {"no-shutdown-delay", NULL, "Do not wait between withdrawing services and signalling tasks."},
    {0},
};

const struct command allocation_change_commands[] = {
    {
        .name = "alloc restart",
        .operands = "ALLOCATION [TASK]",
        .least = 1,
        .most = 2,
        .summary = "Restart an allocation's running tasks, or one of them, in place",
        .example = "muster alloc restart 9719da2b",
        .flags = {restart_flags, verbose_flags, client_flags},
        .ask = restart,
    },
    {
        .name = "alloc signal",
        .operands = "ALLOCATION [TASK]",
        .least = 1,
        .most = 2,
        .summary = "Send a signal to an allocation's tasks, or one of them",
        .example = "muster alloc signal -s SIGHUP 9719da2b",
        .flags = {signal_flags, verbose_flags, client_flags},
        .ask = send_signal,
    },
    {
        .name = "alloc stop",
        ONE_OPERAND("ALLOCATION"),
        .summary = "Stop an allocation, and have it replaced",
        .example = "muster alloc stop 9719da2b",
        .flags = {stop_flags, monitor_flags, client_flags},
        .ask = stop,
    },
    {0},
};
