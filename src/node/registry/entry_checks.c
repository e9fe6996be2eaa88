/* An entry's checks: running or observing them, publishing their results, and check_restart. */
#include "base/log.h"
#include "model/registration_changes.h"
#include "node/probes/probe.h"
#include "node/registry/consul_wire.h"
#include "node/registry/services_private.h"

/* A failing check's output is published again, when it changes, at most this often. */
#define OUTPUT_GAP (30 * SECOND)
/* Past an interval and this, a check that has never passed is no longer read in a hurry. */
#define FIRST_PASS_PATIENCE (30 * SECOND)

static bool is_observed(const struct entry_check *check)
{
    return registry_runs_check(&check->entry->registry->kind->traits, check->check);
}

static bool is_probed(const struct entry_check *check)
{
    return !is_observed(check) && check->check->definition.kind != HEALTH_KIND_ALIAS;
}

static struct node_services *services_of(const struct entry_check *check)
{
    return check->entry->handle->services;
}

static nanos restart_deadline(const struct entry_check *check)
{
    return restart_watch_deadline(&check->watch, check->role, check->check->definition.interval);
}

const char *entry_check_output(const struct entry_check *check)
{
    return text_or_empty(is_observed(check) ? check->observed_output : check->check->output);
}

/* ---- Reading Consul more often ---- */

static bool is_awaited(const struct entry_check *check, nanos now)
{
    nanos patience = nanos_add(check->check->definition.interval, FIRST_PASS_PATIENCE);
    bool first_pass_is_near = !check->runner.machine.state.has_passed && check->role->run_is_whole &&
                              now < nanos_add(check->role->run, patience);
    return first_pass_is_near || check->entry->handle->is_awaited || restart_deadline(check) != NANOS_NEVER;
}

void entry_check_await(struct entry_check *check)
{
    if (link_is_listed(&check->awaited) || !is_observed(check) || !is_awaited(check, clock_monotonic()))
        return;
    list_append(&services_of(check)->awaited, &check->awaited);
    reconciler_hurry(registry_steer(check->entry->registry), true);
}

void entry_checks_review_awaited(struct registry *consul)
{
    struct node_services *services = consul->context;
    nanos now = clock_monotonic();
    list_each (check, &services->awaited, struct entry_check, awaited)
        if (!is_awaited(check, now))
            link_remove(&check->awaited);
    reconciler_hurry(consul->reconciler, list_first(&services->awaited) != NULL);
}

/* ---- After a reading ---- */

static void on_reading_due(struct timer *timer)
{
    struct entry_check *check = CONTAINER_OF(timer, struct entry_check, timer);
    if (is_observed(check))
        reconciler_refresh(registry_steer(check->entry->registry));
    else
        check_runner_probe_now(&check->runner);
}

/* `read_at` is when the latest reading began: a deadline before that has had its answer. */
static void plan_next_reading(struct entry_check *check, nanos read_at)
{
    nanos deadline = restart_deadline(check);
    if (is_observed(check) && check->runner.machine.due > read_at)
        deadline = MIN(deadline, check->runner.machine.due);
    timer_set(&check->timer, deadline > read_at ? deadline : NANOS_NEVER, on_reading_due);
    entry_check_await(check);
}

/* Without the credentials that its URL or a reply may hold. */
static char *output_for_log(const struct entry_check *check)
{
    return health_output_excerpt(&check->check->definition, entry_check_output(check), 200);
}

static void note_changes(struct entry_check *check)
{
    const struct check_state *state = &check->runner.machine.state;
    reasons_check_read(check);
    if (type_equal(&type_check_state, state, &check->noted))
        return;
    AUTO(free_text) char *output = output_for_log(check);
    if (state->status != check->noted.status)
        log_debug("registry", "check \"%s\" of %s is %s: %s", check->check->name,
                  check->entry->wanted.registration.id, enum_name(&type_health_status, (int)state->status),
                  text_or_empty(output));
    if (state->status != check->noted.status || state->is_evidence != check->noted.is_evidence) {
        check->changed_at = clock_wall();
        handle_changed(check->entry->handle);
    }
    check->flaps += check->noted.status == HEALTH_PASSING && check->noted.is_evidence &&
                    state->status != HEALTH_PASSING && state->is_evidence;
    check->noted = *state;
    notes_touch(services_of(check), check->entry->wanted.registration.id);
}

static void ask_for_restart(struct entry_check *check, const char *output)
{
    reasons_check_read(check);
    reasons_check_restart(check, output);
    nanos age = (clock_monotonic() - check->role->run) / MILLISECOND * MILLISECOND;
    AUTO(free_text) char *excerpt = output_for_log(check);
    log_info("registry",
             "check \"%s\" of %s is still unhealthy %s after its task started, with a grace of %s: %s",
             check->check->name, check->entry->wanted.registration.id, duration_text(age).text,
             duration_text(check->role->restart_grace).text, text_or_empty(excerpt));
    check->restart_is_due = true;
    handle_changed(check->entry->handle);
}

static void on_opinion(const struct probe_result *result, void *context)
{
    struct entry_check *check = context;
    check->opinion = NULL;
    enum health_status opinion = result->was_not_run ? HEALTH_PASSING : check_probe_status(result);
    if (restart_watch_hear(&check->watch, check->role, opinion) == RESTART_NOW)
        ask_for_restart(check, result->output);
    plan_next_reading(check, 0);
}

static void after_reading(struct entry_check *check, nanos began)
{
    const struct health_definition *definition = &check->check->definition;
    nanos unhealthy_before = check->watch.unhealthy_since;
    struct restart_reading reading = {check->role,        definition, &check->runner.machine,
                                      is_observed(check), began,      clock_monotonic()};
    enum restart_action action = restart_watch_step(&check->watch, &reading);
    if (action == RESTART_NOW)
        ask_for_restart(check, entry_check_output(check));
    else if (action == RESTART_ASK_OPINION)
        check->opinion = check_probe_start(definition, on_opinion, check);
    if (check->watch.unhealthy_since != unhealthy_before)
        notes_touch(services_of(check), check->entry->wanted.registration.id);
    note_changes(check);
    plan_next_reading(check, began);
}

/* ---- Checks that we run ---- */

static void publish(struct entry_check *check)
{
    check->reported_status = check->check->status;
    check->reported_at = clock_monotonic();
    check->has_new_output = false;
    reconciler_report(registry_steer(check->entry->registry), check->entry->wanted.registration.id,
                      check->check->id);
}

static bool is_worth_publishing(const struct entry_check *check, const struct check_result *result)
{
    if (check->check->status != check->reported_status)
        return true;
    if (!result->counts && check->check->definition.kind != HEALTH_KIND_SCRIPT)
        return false;
    nanos age = clock_monotonic() - check->reported_at;
    if (check->entry->registry->kind->traits.runs_checks)
        return !check->reported_at || check->has_new_output || age >= CONSUL_HEARTBEAT;
    return check->has_new_output &&
           (!check->reported_at || (check->check->status != HEALTH_PASSING && age >= OUTPUT_GAP));
}

/* Gives each alias check that is ours to follow the status of the service. */
static void follow_aliases(struct service_entry *entry)
{
    enum health_status status = registration_status(&entry->wanted.registration);
    vec_each (each, &entry->checks) {
        struct entry_check *alias = *each;
        if (is_observed(alias) || is_probed(alias))
            continue;
        alias->check->status = status;
        text_set(&alias->check->output,
                 status == HEALTH_PASSING ? "All checks passing." : "A check of the service is not passing.");
        alias->runner.machine.state = (struct check_state){status, true, status == HEALTH_PASSING};
        note_changes(alias);
    }
}

static void count_result(const struct entry_check *check, nanos began)
{
    struct probe_counts *counts = &services_of(check)->probe_counts;
    enum health_kind kind = check->check->definition.kind;
    counts->results[kind][check->runner.machine.latest]++;
    timing_add(&counts->durations[kind], clock_monotonic() - began);
}

static void on_probed(struct check_runner *runner, const struct check_result *result)
{
    struct entry_check *check = CONTAINER_OF(runner, struct entry_check, runner);
    check->check->status = runner->machine.state.status;
    check->status_code = result->status_code;
    if (result->counts)
        count_result(check, result->began);
    if (!text_equal(check->check->output, result->output)) {
        text_set(&check->check->output, result->output);
        check->has_new_output = true;
    }
    if (is_worth_publishing(check, result)) {
        follow_aliases(check->entry);
        publish(check);
    }
    after_reading(check, result->began);
}

static struct command *start_script(struct check_runner *runner, script_done *done)
{
    const struct allocation_services *handle =
        CONTAINER_OF(runner, struct entry_check, runner)->entry->handle;
    const struct health_definition *definition = runner->definition;
    AUTO(strlist_clear) struct strlist argv = {0};
    strlist_add(&argv, definition->command);
    strlist_add_all(&argv, &definition->args);
    return handle->hooks->script(handle->owner, definition->task, &argv, definition->timeout, done, runner);
}

/* ---- Checks that Consul runs ---- */

void entry_checks_join(struct service_entry *entry, const struct registration *service,
                       const struct registration *sidecar)
{
    for (size_t i = 0; i < entry->checks.len; i++) {
        struct entry_check *check = entry->checks.items[i];
        struct check_machine *machine = &check->runner.machine;
        const struct registration *part = i < entry->wanted.registration.checks.len ? service : sidecar;
        if (part && registration_find_check(part, check->check->id))
            check->is_joining = false;
        if (!check->is_joining || machine->state.is_evidence)
            continue;
        check->starts_passing = check_joins_passing(part);
        check->check->status = check->starts_passing ? HEALTH_PASSING : check->initial_status;
        machine->state.status = machine->latest = check->reported_status = check->check->status;
    }
}

void entry_checks_observe(struct service_entry *entry, const struct registration *service,
                          const struct registration *sidecar, nanos began)
{
    for (size_t i = 0; i < entry->checks.len; i++) {
        struct entry_check *check = entry->checks.items[i];
        if (!is_observed(check))
            continue;
        const struct registration *part = i < entry->wanted.registration.checks.len ? service : sidecar;
        const struct health_check *listed = part ? registration_find_check(part, check->check->id) : NULL;
        check_observe(&check->runner.machine, listed, began);
        if (listed) {
            text_set(&check->observed_output, listed->output);
            check->starts_passing = false;
            check->check->status = check->initial_status;
        }
        after_reading(check, began);
    }
}

/* ---- Following the job ---- */

static void point_at(struct entry_check *check, size_t at)
{
    check->check = wanted_entry_check(&check->entry->wanted, at);
    check->role = &check->entry->wanted.roles.items[at];
    check->initial_status = check->check->status;
    check->runner.definition = &check->check->definition;
    check->runner.script_has_no_task = !check->role->run_is_whole;
    if (!is_observed(check))
        check->check->status = check->runner.machine.state.status;
    else if (check->starts_passing)
        check->check->status = HEALTH_PASSING;
}

/* Whatever was known of the check is about another process or another definition, from `since` on. */
static void begin(struct entry_check *check, nanos since, bool may_be_listed)
{
    check->watch = (struct restart_watch){0};
    probe_cancel(TAKE(check->opinion));
    check->restart_is_due = false;
    if (is_observed(check))
        check_begin_observed(&check->runner.machine, &check->check->definition, since, may_be_listed);
    else if (is_probed(check))
        check_runner_begin(&check->runner);
    reasons_check_began(check);
    note_changes(check);
}

static void resume(struct entry_check *check, const struct check_note *note)
{
    struct check_machine *machine = &check->runner.machine;
    if (is_observed(check)) {
        check_begin_observed(machine, &check->check->definition, note->run, !note->state.is_evidence);
        text_set(&check->observed_output, note->output);
    } else {
        check->check->status = check->reported_status = note->state.status;
        text_set(&check->check->output, note->output);
    }
    machine->state = check->noted = note->state;
    check->watch.unhealthy_since = note->unhealthy_since;
    check->changed_at = note->changed_at;
    reasons_check_resumed(check);
    if (!is_probed(check))
        return;
    if (note->state.is_evidence && !check->entry->registry->kind->traits.runs_checks)
        check->reported_at = clock_monotonic();
    check_runner_resume(&check->runner);
}

static struct entry_check *check_new(struct service_entry *entry, size_t at, bool starts_passing)
{
    struct entry_check *check = NEW(struct entry_check);
    enum health_status status =
        starts_passing ? HEALTH_PASSING : wanted_entry_check(&entry->wanted, at)->status;
    check->entry = entry;
    check->starts_passing = starts_passing;
    check->runner.probed = on_probed;
    check->runner.start_script = start_script;
    check->runner.machine.state.status = check->noted.status = check->reported_status = status;
    check->changed_at = clock_wall();
    point_at(check, at);
    return check;
}

static void carry_on(struct entry_check *check, size_t at, bool may_be_listed)
{
    struct health_check *before = check->check;
    nanos run_before = check->role->run;
    point_at(check, at);
    check->check->output = TAKE(before->output);
    if (!type_equal(&type_health_definition, &before->definition, &check->check->definition))
        begin(check, clock_monotonic(), may_be_listed);
    else if (check->role->run != run_before)
        begin(check, check->role->run, may_be_listed);
    else
        return;
    notes_touch(services_of(check), check->entry->wanted.registration.id);
}

static void check_free(struct entry_check *check)
{
    check_runner_stop(&check->runner);
    probe_cancel(check->opinion);
    timer_stop(&check->timer);
    link_remove(&check->awaited);
    free(check->observed_output);
    free(check);
}

static bool is_passing(const struct service_entry *entry, bool is_new, const struct registry_note *note)
{
    bool passes = !is_new || note;
    vec_each (check, &entry->checks)
        passes &= (*check)->runner.machine.state.status == HEALTH_PASSING;
    if (note)
        vec_each (noted, &note->checks)
            passes &= noted->value.state.status == HEALTH_PASSING;
    return passes;
}

static struct entry_check *take_check(struct service_entry *entry, const char *id)
{
    for (size_t i = 0; i < entry->checks.len; i++) {
        struct entry_check *check = entry->checks.items[i];
        if (text_equal(check->check->id, id)) {
            vec_remove(&entry->checks, i);
            return check;
        }
    }
    return NULL;
}

void entry_checks_bind(struct service_entry *entry, bool is_new, const struct registry_note *note)
{
    bool may_be_listed = reconciler_may_hold(entry->registry->reconciler, entry->wanted.registration.id);
    bool takes_traffic = may_be_listed && is_passing(entry, is_new, note);
    bool may_be_joined = may_be_listed && (!is_new || note) && !entry->registry->kind->traits.is_faithful;
    __typeof__(entry->checks) bound = {0};
    for (size_t at = 0; at < entry->wanted.roles.len; at++) {
        const char *id = wanted_entry_check(&entry->wanted, at)->id;
        const struct check_note *noted = note ? map_find(&note->checks, id) : NULL;
        struct entry_check *check = take_check(entry, id);
        if (check) {
            carry_on(check, at, may_be_listed);
        } else {
            check = check_new(entry, at, takes_traffic && !noted);
            check->is_joining = may_be_joined && !noted;
            if (noted && noted->run == check->role->run)
                resume(check, noted);
            else
                begin(check, check->role->run, is_new && may_be_listed);
        }
        vec_push(&bound, check);
        plan_next_reading(check, 0);
    }
    vec_each (unwanted, &entry->checks)
        reasons_check_removed(*unwanted);
    entry_checks_free(entry);
    entry->checks = bound;
    follow_aliases(entry);
}

void entry_checks_free(struct service_entry *entry)
{
    vec_each (check, &entry->checks)
        check_free(*check);
    vec_clear(&entry->checks);
}
