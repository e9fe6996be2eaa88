/* Why a task has not started, was restarted, or has failed. */
#include "explain/teller.h"

#include <string.h>

/* A run that has lasted this long is taken to have recovered. */
#define STEADY (30 * SECOND)
#define AT_ONCE (50 * MILLISECOND)

enum mishap {
    MISHAP_UNKNOWN,
    MISHAP_CHECK,
    MISHAP_EXIT,
    MISHAP_MEMORY,
    MISHAP_START,
    MISHAP_REQUEST,
    MISHAP_COUNT
};

/* One task, as it is being told. */
struct story {
    struct teller *teller;
    const struct allocation *allocation;
    const char *name;
    const struct task_state *state;
    const struct task *task; /* May be NULL. */
    struct task_history history;
};

static bool is_decision(const struct past_event *event)
{
    return text_equal(event->type, "Restarting") || text_equal(event->type, "Not Restarting");
}

/* What led to a decision: a request, or else the run's end, or else its failure to start. May be NULL. */
static const struct past_event *cause_of(const struct story *story, const struct past_event *decision)
{
    const struct past_event *cause = NULL;
    for (const struct past_event *event = decision; event > story->history.items && !event->skipped;) {
        event--;
        if (is_decision(event) || text_equal(event->type, "Started"))
            break;
        if (text_equal(event->type, "Restart Signaled") ||
            (!cause && (text_equal(event->type, "Terminated") || event_is_failure_to_start(event->type))))
            cause = event;
    }
    return cause;
}

static enum mishap mishap_of(const struct past_event *cause)
{
    if (!cause)
        return MISHAP_UNKNOWN;
    if (text_equal(cause->type, "Restart Signaled"))
        return text_starts_with(cause->message, "healthcheck:") ? MISHAP_CHECK : MISHAP_REQUEST;
    if (text_equal(cause->type, "Terminated"))
        return strstr(cause->message, "OOM Killed") ? MISHAP_MEMORY : MISHAP_EXIT;
    return MISHAP_START;
}

/* Negative if its start is not on record. */
static nanos run_length(const struct story *story, const struct past_event *end)
{
    for (const struct past_event *event = end; event > story->history.items && !event->skipped;)
        if (text_equal((--event)->type, "Started"))
            return MAX(end->time - event->time, 0);
    return -1;
}

/* From Nomad's "Exit Code: 1, Signal: 9, Exit Message: ...". */
static void add_exit(const struct story *story, const struct past_event *exit, struct buf *out)
{
    const char *code = text_or_empty(text_after(exit->message, "Exit Code: "));
    const char *signal = text_after(strstr(code, ", Signal: "), ", Signal: ");
    const char *remark = text_after(strstr(code, ", Exit Message: "), ", Exit Message: ");
    if (signal)
        buf_printf(out, "it was killed by signal %.*s", (int)strcspn(signal, ","), signal);
    else
        buf_printf(out, "it exited with code %.*s", (int)strcspn(code, ","), code);
    if (remark)
        buf_printf(out, " (%s)", clause_of(remark).text);
    nanos length = run_length(story, exit);
    if (length >= AT_ONCE)
        buf_printf(out, " after running for %s", length_of(length).text);
    else if (length >= 0)
        buf_add_text(out, " as soon as it started");
    if (text_equal(code, "0") && story->allocation->job->type == JOB_SERVICE && story->task &&
        task_hook(story->task) == HOOK_NONE)
        advise(
            story->teller, "type", "service", "batch",
            "A service's task is restarted even when it succeeds. If task \"%s\" is meant to finish, set the "
            "job's type to \"batch\"; otherwise keep its process in the foreground.",
            story->name);
}

static void add_lack_of_memory(const struct story *story, struct buf *out)
{
    const struct allocated_task *given = map_find(&story->allocation->resources.tasks, story->name);
    int64_t limit = given ? MAX(given->memory.mb, given->memory.max_mb) : 0;
    const char *setting =
        given && given->memory.max_mb > given->memory.mb ? "resources.memory_max" : "resources.memory";
    buf_printf(out, "it was killed for using more than its %" PRId64 " MB of memory", limit);
    advise(story->teller, setting, phrase_of("%" PRId64, limit).text, NULL,
           "Raise %s of task \"%s\" above %" PRId64 " MB, or have the task use less.", setting, story->name,
           limit);
}

static void add_failure_to_start(const struct story *story, const struct past_event *cause, struct buf *out)
{
    const char *what =
        text_equal(cause->type, "Failed Artifact Download") ? "an artifact could not be downloaded"
        : text_equal(cause->type, "Setup Failure")          ? "it could not be set up"
        : text_equal(cause->type, "Failed Restoring Task")  ? "its node could not take it up again"
                                                            : "its driver could not start it";
    buf_printf(out, "%s: %s", what, clause_of(cause->message).text);
    if (text_equal(cause->type, "Failed Artifact Download") && strstr(cause->message, "code: 404"))
        advise(story->teller, "artifact.source", NULL, NULL,
               "Correct the source of that artifact of task \"%s\": its server has no such file.",
               story->name);
    else if (text_equal(cause->type, "Failed Artifact Download"))
        advise(story->teller, "artifact.source", NULL, NULL,
               "See that node \"%s\" can reach the source of each artifact of task \"%s\", and that its "
               "checksum fits.",
               text_or_empty(story->allocation->node_name), story->name);
    else if (cause > story->history.items && text_equal(cause[-1].type, "Driver") &&
             strcasestr(cause->message, "pull"))
        advise(story->teller, "config.image", NULL, NULL,
               "See that the image of task \"%s\" exists, and that node \"%s\" may pull it.", story->name,
               text_or_empty(story->allocation->node_name));
    else if (text_starts_with(cause->message, "command \""))
        advise(story->teller, "config.command", NULL, NULL,
               "Correct the command of task \"%s\", or put that program on node \"%s\".", story->name,
               text_or_empty(story->allocation->node_name));
}

static char *cause_in_words(const struct story *story, const struct past_event *cause,
                            const struct past_event *decision)
{
    struct buf out = {0};
    switch (mishap_of(cause)) {
    case MISHAP_CHECK:
        if (!tell_check_restart(story->teller, story->allocation, story->name, cause->time, &out))
            buf_printf(&out, "of a failing check (%s)", cause->message);
        break;
    case MISHAP_EXIT:
        add_exit(story, cause, &out);
        break;
    case MISHAP_MEMORY:
        add_lack_of_memory(story, &out);
        break;
    case MISHAP_START:
        add_failure_to_start(story, cause, &out);
        break;
    case MISHAP_REQUEST:
        buf_printf(&out, "that was asked for (%s)", clause_of(cause->message).text);
        break;
    case MISHAP_UNKNOWN:
    case MISHAP_COUNT:
        buf_add_text(&out, strstr(decision->message, "machine was restarted")
                               ? "its machine was restarted"
                               : "of something that is no longer on record");
    }
    return buf_take(&out);
}

/* " It has been restarted 3 times: twice by a check and once after an exit." */
static struct phrase tally_of(const struct story *story, int64_t told)
{
    static const char *const causes[MISHAP_COUNT] = {
        [MISHAP_CHECK] = "by a check",          [MISHAP_EXIT] = "after an exit",
        [MISHAP_MEMORY] = "for lack of memory", [MISHAP_START] = "after a failure to start",
        [MISHAP_REQUEST] = "on request",        [MISHAP_UNKNOWN] = "for causes that are not on record"};
    int64_t restarts = story->state->restarts, counts[MISHAP_COUNT] = {[MISHAP_UNKNOWN] = restarts};
    if (restarts <= told)
        return phrase_of("%s", "");
    vec_each (event, &story->history)
        if (text_equal(event->type, "Restarting")) {
            counts[MISHAP_UNKNOWN]--;
            counts[mishap_of(cause_of(story, event))]++;
        }
    AUTO(strlist_clear) struct strlist parts = {0};
    for (size_t next = 1; next <= MISHAP_COUNT; next++) {
        size_t at = next % MISHAP_COUNT;
        if (counts[at] == restarts)
            return phrase_of(" It has been restarted %s, %s%s.", times_of(restarts).text,
                             restarts > 1 ? "each time " : "", causes[at]);
        if (counts[at] > 0)
            strlist_add(&parts, phrase_of("%s %s", times_of(counts[at]).text, causes[at]).text);
    }
    return phrase_of(" It has been restarted %s: %s.", times_of(restarts).text, list_in_words(&parts).text);
}

static struct phrase pointer_to_logs(const struct story *story, enum mishap mishap)
{
    return mishap == MISHAP_EXIT ? phrase_of(POINTER_TO_LOGS "muster alloc logs%s -stderr %.8s %s",
                                             namespace_flag(story->allocation->namespace).text,
                                             story->allocation->id, argument_of(story->name).text)
                                 : phrase_of("%s", "");
}

/* Exits are alike only if their codes are. Other messages may name what differs in each allocation. */
static struct phrase topic_of(const struct story *story, const struct past_event *cause)
{
    enum mishap mishap = mishap_of(cause);
    const char *detail = mishap == MISHAP_EXIT ? cause->message : cause ? cause->type : "";
    return phrase_of("%s/%s/%d/%s", story->allocation->task_group, story->name, (int)mishap, detail);
}

static void tell_failure(const struct story *story, const struct past_event *decision)
{
    const struct past_event *cause = cause_of(story, decision);
    AUTO(free_text) char *because = cause_in_words(story, cause, decision);
    const struct restart_policy *policy = story->task ? story->task->restart : NULL;
    struct phrase final = strstr(decision->message, "unrecoverable") ? phrase_of("that would not help")
                          : policy && policy->attempts ? phrase_of("its restart block allows %s in %s",
                                                                   count_of(policy->attempts, "attempt").text,
                                                                   duration_text(policy->interval).text)
                                                       : phrase_of("its restart block allows no attempts");
    bool ever_started = story->state->started_at != 0;
    add_finding(story->teller, (struct about){story->allocation, topic_of(story, cause).text},
                CONCERN_PROBLEM, ever_started ? "task-failed" : "not-started",
                "Task \"%s\"%s %s at %s because %s.%s It is not tried again here, since %s.%s", story->name,
                of_allocation(story->teller, story->allocation).text,
                ever_started ? "failed" : "never started, and was given up",
                clock_of(story->teller, decision->time).text, because, tally_of(story, 0).text, final.text,
                pointer_to_logs(story, mishap_of(cause)).text);
}

static struct phrase next_attempt(const struct story *story, const struct past_event *decision)
{
    int64_t delay = 0;
    if (!decision->whole || !text_to_int(strmap_get(&decision->whole->details, "start_delay"), &delay) ||
        nanos_add(decision->time, delay) < story->teller->inquiry->now)
        return phrase_of("%s", "");
    return phrase_of(" The next start is due at %s.",
                     clock_of(story->teller, nanos_add(decision->time, delay)).text);
}

static void tell_restart(const struct story *story, const struct past_event *decision)
{
    struct teller *teller = story->teller;
    const struct past_event *cause = cause_of(story, decision);
    enum mishap mishap = mishap_of(cause);
    AUTO(free_text) char *because = cause_in_words(story, cause, decision);
    bool is_over = story->state->state == TASK_DEAD || allocation_is_terminal(story->allocation);
    bool is_down = !is_over && story->state->state == TASK_PENDING;
    bool is_shaky = !is_over && teller->inquiry->now - story->state->started_at < STEADY;
    bool is_fault = mishap != MISHAP_REQUEST && mishap != MISHAP_UNKNOWN;
    teller->is_unsettled |= is_down || (is_fault && is_shaky);
    enum concern severity =
        is_fault && (is_down || (is_shaky && story->state->restarts > 1)) ? CONCERN_PROBLEM : CONCERN_NOTE;

    bool ever_started = story->state->started_at != 0;
    struct phrase when = clock_of(teller, cause ? cause->time : decision->time);
    bool fell = is_down && is_fault && mishap != MISHAP_CHECK;
    struct phrase what =
        !ever_started ? phrase_of("has not started. Its latest attempt failed at %s because", when.text)
        : fell        ? phrase_of("is waiting to be restarted, because at %s", when.text)
                      : phrase_of("was restarted at %s because", when.text);
    add_finding(teller, (struct about){story->allocation, topic_of(story, cause).text}, severity,
                ever_started ? "restarted" : "not-started", "Task \"%s\"%s %s %s.%s%s%s", story->name,
                of_allocation(teller, story->allocation).text, what.text, because, tally_of(story, 1).text,
                is_down ? next_attempt(story, decision).text : "", pointer_to_logs(story, mishap).text);
}

/* The prestart task that has yet to finish, or as a sidecar to start; or NULL. */
static const char *awaited_by(const struct story *story)
{
    const struct task_group *group = allocation_group(story->allocation);
    if (!group || !story->task || task_hook(story->task) != HOOK_NONE)
        return NULL;
    vec_each (other, &group->tasks) {
        const struct task_state *state = map_find(&story->allocation->task_states, other->name);
        if (state && task_hook(other) == HOOK_PRESTART &&
            (task_is_sidecar(other) ? state->state == TASK_PENDING : state->state != TASK_DEAD))
            return other->name;
    }
    return NULL;
}

static bool is_blocker(const struct past_event *event)
{
    return text_equal(event->type, "Template") || text_equal(event->type, "Vault") ||
           text_equal(event->type, "Identity");
}

static void tell_wait(const struct story *story)
{
    struct teller *teller = story->teller;
    const struct past_event *last = NULL;
    vec_each (event, &story->history)
        if (!text_equal(event->type, "Registry") && !text_equal(event->type, "Alloc Unhealthy") &&
            !(last && event_is_pull(last) && text_equal(event->type, "Driver")))
            last = event;
    if (!last)
        return;
    bool is_blocked = is_blocker(last);
    struct phrase doing =
        awaited_by(story)     ? phrase_of("it has been waiting for prestart task \"%s\"", awaited_by(story))
        : event_is_pull(last) ? phrase_of("its image has been downloading")
        : text_equal(last->type, "Template")
            ? phrase_of("a template has been waiting (%s)", clause_of(last->message).text)
        : is_blocked ? phrase_of("it has been held up (%s)", clause_of(last->message).text)
        : text_equal(last->type, "Downloading Artifacts") ? phrase_of("its artifacts have been downloading")
                                                          : phrase_of("its node has been preparing it");
    teller->is_unsettled = true;
    add_finding(teller, (struct about){story->allocation, phrase_of("%s/%s", story->name, last->type).text},
                is_blocked ? CONCERN_PROBLEM : CONCERN_NOTE, "not-started",
                "Task \"%s\"%s has not started%s: since %s, %s.", story->name,
                of_allocation(teller, story->allocation).text, story->state->started_at ? " again" : "",
                clock_of(teller, last->time).text, doing.text);
    if (text_equal(last->type, "Template") && text_starts_with(last->message, "Missing"))
        advise(teller, "template", NULL, NULL,
               "Create what the template of task \"%s\" is missing, or have it read that with a default.",
               story->name);
}

/* It failed with no decision on a restart: it was killed for cause, or its allocation could not be set up. */
static void tell_sudden_failure(const struct story *story)
{
    const struct past_event *cause = NULL;
    vec_each (event, &story->history)
        if (event_is_failure_to_start(event->type) || (event->whole && event->whole->fails_task))
            cause = event;
    if (cause)
        add_finding(
            story->teller, (struct about){story->allocation, cause->message}, CONCERN_PROBLEM,
            story->state->started_at ? "task-failed" : "not-started", "Task \"%s\"%s failed at %s%s: %s.",
            story->name, of_allocation(story->teller, story->allocation).text,
            clock_of(story->teller, cause->time).text,
            story->state->started_at ? "" : ", before it could start", clause_of(cause->message).text);
}

bool task_is_due(const struct allocation *allocation, const char *task, const struct task_state *state)
{
    if (state->state != TASK_PENDING || allocation_is_terminal(allocation))
        return false;
    const struct task_group *group = allocation_group(allocation);
    const struct task *declared = group ? group_find_task(group, task) : NULL;
    return declared && task_hook(declared) != HOOK_POSTSTOP && task_hook(declared) != HOOK_POSTSTART;
}

static void tell_story(const struct story *story)
{
    const struct past_event *decision = NULL, *start = NULL;
    vec_each (event, &story->history) {
        decision = is_decision(event) ? event : decision;
        start = text_equal(event->type, "Started") ? event : start;
    }
    bool is_due = task_is_due(story->allocation, story->name, story->state);
    if (decision && text_equal(decision->type, "Not Restarting"))
        tell_failure(story, decision);
    else if (story->state->failed)
        tell_sudden_failure(story);
    else if (decision)
        tell_restart(story, decision);
    if (is_due && !story->state->failed &&
        (decision ? is_blocker(&story->history.items[story->history.len - 1]) : !start))
        tell_wait(story);
}

void tell_tasks(struct teller *teller, const struct allocation *allocation)
{
    const struct task_group *group = allocation_group(allocation);
    vec_each (task, &allocation->task_states) {
        struct story story = {teller,
                              allocation,
                              task->key,
                              &task->value,
                              group ? group_find_task(group, task->key) : NULL,
                              task_history_of(teller->state, allocation, task->key)};
        tell_story(&story);
        vec_clear(&story.history);
    }
}
