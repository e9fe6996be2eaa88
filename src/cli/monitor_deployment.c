/* A deployment's progress: redrawn in place on a terminal, and as plain lines in a pipe. */
#include "cli/monitor.h"

#include "base/utf8.h"
#include "cli/views.h"
#include "cli/why.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 20,
    FAILURES_SHOWN = 3,
    LOG_LINES_SHOWN = 8
};

struct progress {
    struct strmap group_lines; /* As last printed. */
    nanos events_until;        /* The time of the latest event that was printed. */
    size_t live_lines;         /* Those at the bottom of a terminal, which the next round replaces. */
    bool asked_to_promote;
};

static void progress_clear(struct progress *progress)
{
    strmap_clear(&progress->group_lines);
}

/* The usual way up needs no telling. */
static bool is_news(const struct value *event)
{
    const char *type = text_at(event, "Type");
    return !text_equal(type, "Received") && !text_equal(type, "Task Setup") && !text_equal(type, "Started");
}

static void print_new_events(struct progress *progress, const struct value *allocations)
{
    nanos seen = progress->events_until;
    vec_each (allocation, items_at(allocations, "")) {
        vec_each (task, members_at(allocation, "TaskStates")) {
            vec_each (event, items_at(&task->value, "Events")) {
                nanos time = int_at(event, "Time");
                if (time > seen && is_news(event))
                    say_progress(false, "Allocation \"%s\", task \"%s\": %s: %s", id_cell(allocation, "ID"),
                                 task->key, text_at(event, "Type"), text_at(event, "DisplayMessage"));
                progress->events_until = MAX(progress->events_until, time);
            }
        }
    }
}

static bool awaits_promotion(const struct value *group)
{
    return int_at(group, "DesiredCanaries") > 0 && !bool_at(group, "Promoted");
}

static int64_t goal_of(const struct value *group)
{
    return int_at(group, awaits_promotion(group) ? "DesiredCanaries" : "DesiredTotal");
}

static char *describe_group(const struct value *group)
{
    struct buf line = {0};
    /* Promoted canaries may outnumber the group, until the spare ones have stopped. */
    int64_t healthy = MIN(int_at(group, "HealthyAllocs"), goal_of(group));
    buf_printf(&line, "%s of %s %shealthy, %s placed", int_text(healthy).text, int_text(goal_of(group)).text,
               awaits_promotion(group) ? "canaries " : "", int_cell(group, "PlacedAllocs"));
    if (int_at(group, "UnhealthyAllocs") > 0)
        buf_printf(&line, ", %s unhealthy", int_cell(group, "UnhealthyAllocs"));
    return buf_take(&line);
}

/* Cut to the terminal's width, since a line that wraps could not be taken back. */
static void draw_group(const char *name, const struct value *group, const char *description)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    int room = (size.ws_col ? size.ws_col : 80) - BAR_WIDTH - 7;
    int64_t filled = MIN(int_at(group, "HealthyAllocs") * BAR_WIDTH / MAX(goal_of(group), 1), BAR_WIDTH);
    say("    ");
    for (int64_t i = 0; i < BAR_WIDTH; i++)
        say_in(i < filled ? GREEN : PLAIN, i < filled ? "█" : "░");
    AUTO(buf_clear) struct buf text = {0};
    buf_add_printable(&text, name);
    buf_printf(&text, ": %s", description);
    say("  %.*s\n", (int)utf8_valid_length(text.data, MIN(text.len, (size_t)MAX(room, 0))), text.data);
}

static void print_groups(struct progress *progress, const struct value *deployment)
{
    vec_each (group, members_at(deployment, "TaskGroups")) {
        AUTO(free_text) char *line = describe_group(&group->value);
        if (output_is_terminal()) {
            draw_group(group->key, &group->value, line);
            progress->live_lines++;
        } else if (!text_equal(strmap_get(&progress->group_lines, group->key), line)) {
            say_progress(false, "Group \"%s\": %s", group->key, line);
            strmap_set(&progress->group_lines, group->key, line);
        }
    }
}

static bool waits_for_a_person(const struct value *deployment)
{
    bool manual = false;
    vec_each (member, members_at(deployment, "TaskGroups")) {
        const struct value *group = &member->value;
        if (awaits_promotion(group) && int_at(group, "HealthyAllocs") < goal_of(group))
            return false;
        manual |= awaits_promotion(group) && !bool_at(group, "AutoPromote");
    }
    return manual;
}

static void show(struct progress *progress, const struct value *deployment, const struct value *allocations)
{
    for (; progress->live_lines > 0; progress->live_lines--)
        print_bytes("\033[A\033[2K", strlen("\033[A\033[2K"));
    print_new_events(progress, allocations);
    if (!progress->asked_to_promote && waits_for_a_person(deployment)) {
        say_progress(false, "The canaries are healthy. To go on: muster deployment promote %s",
                     id_cell(deployment, "ID"));
        progress->asked_to_promote = true;
    }
    print_groups(progress, deployment);
}

static void print_last_lines(struct client *client, const char *allocation, const char *task,
                             const char *stream)
{
    AUTO(free_text)
    char *path = client_path("/v1/client/fs/logs/%s?task=%s&type=%s&origin=end&offset=2000&plain=true",
                             allocation, task, stream);
    AUTO(buf_clear) struct buf text = {0};
    AUTO(strlist_clear) struct strlist lines = {0};
    if (client_call(client, "GET", path, NULL, &text) == 0)
        strlist_split(&lines, text_trim(text.data), '\n');
    if (lines.len > 0)
        say("  The last %s of task \"%s\":\n", stream, task);
    for (size_t i = lines.len - MIN(lines.len, LOG_LINES_SHOWN); i < lines.len; i++)
        say("    %s\n", lines.items[i]);
}

static void explain_failure(struct client *client, const struct value *allocations)
{
    size_t shown = 0;
    vec_each (allocation, items_at(allocations, "")) {
        if (bool_at(allocation, "DeploymentStatus.Healthy") || shown++ >= FAILURES_SHOWN)
            continue;
        say_in(RED, "\nAllocation \"%s\" (%s) on node \"%s\" did not become healthy\n",
               id_cell(allocation, "ID"), text_at(allocation, "Name"), text_at(allocation, "NodeName"));
        say("  %s\n", text_or(text_at(allocation, "DeploymentStatus.Reason"),
                              text_at(allocation, "ClientDescription")));
        vec_each (task, members_at(allocation, "TaskStates")) {
            print_last_lines(client, text_at(allocation, "ID"), task->key, "stdout");
            print_last_lines(client, text_at(allocation, "ID"), task->key, "stderr");
        }
    }
}

/* A script that goes on after a failure should find the old version back in place. */
static int follow_rollback(struct client *client, const struct value *failed)
{
    AUTO(value_clear) struct value latest = {0};
    if (!strstr(text_at(failed, "StatusDescription"), "rolling back"))
        return 0;
    if (client_get(client, &latest, "/v1/job/%s/deployment", text_at(failed, "JobID")) < 0)
        return -1;
    if (int_at(&latest, "JobVersion") <= int_at(failed, "JobVersion"))
        return 0;
    say("\n");
    return monitor_deployment(client, text_at(&latest, "ID"));
}

int monitor_deployment(struct client *client, const char *id)
{
    say_progress(true, "Monitoring deployment \"%s\"", id_text(id).text);
    AUTO(value_clear) struct value deployment = {0};
    AUTO(value_clear) struct value allocations = {0};
    AUTO(progress_clear) struct progress progress = {0};
    const char *status = "running";
    for (uint64_t index = 0; text_equal(status, "running") || text_equal(status, "paused");) {
        /* Reading a long list again at each change would keep the server busy. */
        usleep((useconds_t)MIN(items_at(&allocations, "")->len * 500, 999999));
        if (client_watch(client, &index, &allocations, "/v1/deployment/allocations/%s", id) < 0 ||
            client_get(client, &deployment, "/v1/deployment/%s", id) < 0)
            return -1;
        progress.events_until = MAX(progress.events_until, int_at(&deployment, "CreateTime"));
        show(&progress, &deployment, &allocations);
        status = text_at(&deployment, "Status");
    }
    say_progress(true, "Deployment \"%s\" %s: %s", id_text(id).text, status,
                 text_at(&deployment, "StatusDescription"));
    if (!output_is_terminal()) { /* Scripts look for Nomad's closing table. */
        say("\n");
        print_deployment(&deployment);
    }
    if (!text_equal(status, "failed"))
        return text_equal(status, "successful") ? 0 : 1;
    if (client_get(client, &allocations, "/v1/deployment/allocations/%s", id) < 0)
        return -1;
    client->is_following = false; /* The logs of a node that is away are not worth a wait. */
    explain_failure(client, &allocations);
    mention_why(text_at(&deployment, "Namespace"), text_at(&deployment, "JobID"));
    return follow_rollback(client, &deployment) < 0 ? -1 : 1;
}
