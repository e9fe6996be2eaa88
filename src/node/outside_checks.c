#include "node/outside_checks.h"

#include "base/log.h"
#include "net/server_link.h"
#include "node/registry/check_runner.h"

/* A probe's output may differ every time, and each write wakes watchers. */
#define OUTPUT_REPORT_INTERVAL (5 * MINUTE)

struct outside_checks {
    struct catalog *catalog;
    struct replica_observer observer;
    struct dict by_id;
    struct list unsettled, aliases;
    struct deferred soon;
};

struct outside_check {
    struct outside_checks *all;
    char *service_id; /* NULL for the node's own. */
    /* As the replica has it. Its definition is the one that runs. */
    struct health_check listed;
    uint64_t create_index;
    bool is_gone, needs_start, was_stored_before;
    struct link unsettled, alias;

    struct check_runner runner;
    struct timer expiry, reaping;

    bool has_result;
    enum health_status status;
    char *output;
    nanos reported_at;
    struct catalog_call *call;
    bool is_outdated; /* Its result or its listing has changed since that call began. */
    struct timer retry;
    unsigned failures;
};

static void check_free(struct outside_check *check)
{
    dict_remove(&check->all->by_id, check->listed.id);
    link_remove(&check->unsettled);
    link_remove(&check->alias);
    check_runner_stop(&check->runner);
    timer_stop(&check->expiry);
    timer_stop(&check->reaping);
    timer_stop(&check->retry);
    catalog_call_cancel(check->call);
    type_clear(&type_health_check, &check->listed);
    free(check->service_id);
    free(check->output);
    free(check);
}

static void report(struct outside_check *check);

static void on_retry(struct timer *timer)
{
    report(CONTAINER_OF(timer, struct outside_check, retry));
}

static void on_answered(void *context, UNUSED const struct catalog_result *result, const struct error *err)
{
    struct outside_check *check = context;
    check->call = NULL;
    if (err) {
        log_debug("catalog", "check \"%s\": %s", check->listed.id, err->message);
        timer_set_after(&check->retry, server_retry_delay(check->failures++), on_retry);
        return;
    }
    check->failures = 0;
    if (check->is_outdated)
        report(check);
}

static void report(struct outside_check *check)
{
    bool is_shown = check->status == check->listed.status && text_equal(check->output, check->listed.output);
    check->is_outdated = check->call != NULL;
    if (!check->has_result || is_shown || check->is_gone || check->call || timer_is_set(&check->retry))
        return;
    struct catalog_write write = {
        CATALOG_REPORT_CHECK,
        .check = {.id = check->listed.id, .status = check->status, .output = check->output},
    };
    check->reported_at = clock_monotonic();
    check->call = catalog_submit(check->all->catalog, &write, on_answered, check);
}

static void set_result(struct outside_check *check, enum health_status status, const char *output)
{
    check->has_result = true;
    check->status = status;
    text_set(&check->output, output);
}

static void on_probed(struct check_runner *runner, const struct check_result *result)
{
    struct outside_check *check = CONTAINER_OF(runner, struct outside_check, runner);
    enum health_status status = runner->machine.state.status;
    if (status != runner->machine.latest)
        return; /* Short of its threshold. */
    if (check->has_result && status == check->status &&
        clock_monotonic() - check->reported_at < OUTPUT_REPORT_INTERVAL)
        return;
    bool is_old_news = !check->has_result && check->was_stored_before && status == check->listed.status &&
                       !text_is_empty(check->listed.output);
    set_result(check, status, is_old_news ? check->listed.output : result->output);
    report(check);
}

static void on_expired(struct timer *timer)
{
    struct outside_check *check = CONTAINER_OF(timer, struct outside_check, expiry);
    const char *last = check->has_result ? check->output : check->listed.output;
    if (!check->has_result && text_starts_with(last, "TTL expired"))
        return;
    AUTO(free_text)
    char *output = text_format("TTL expired (last output before timeout follows): %s", text_or_empty(last));
    set_result(check, HEALTH_CRITICAL, text_is_empty(last) ? "TTL expired" : output);
    report(check);
}

static void on_critical_too_long(struct timer *timer)
{
    struct outside_check *check = CONTAINER_OF(timer, struct outside_check, reaping);
    timer_set_after(timer, 2 * SECOND, on_critical_too_long); /* Until the check is gone. */
    if (check->call || (check->has_result && check->status != HEALTH_CRITICAL))
        return;
    if (check->failures == 0)
        log_info("catalog", "deregistering service \"%s\": its check \"%s\" has been critical for %s",
                 check->service_id, check->listed.id,
                 duration_text(check->listed.definition.deregister_after).text);
    struct catalog_write write = {CATALOG_DEREGISTER_SERVICE, .id = check->service_id};
    check->call = catalog_submit(check->all->catalog, &write, on_answered, check);
}

static const struct health_check *worst_of(const struct health_checks *checks,
                                           const struct health_check *worst, const char *except)
{
    vec_each (check, checks)
        if ((!worst || check->status < worst->status) && !text_equal(check->id, except))
            worst = check;
    return worst;
}

static void follow_alias(struct outside_check *check)
{
    const struct catalog *catalog = check->all->catalog;
    const char *target_id = check->listed.definition.alias_service_id;
    const struct catalog_entry *target =
        state_get(replica_state(catalog->replica), &catalog_entries_table, KEY(catalog->node_id, target_id));
    const struct catalog_node *node = catalog_self(catalog);
    const struct health_check *worst =
        target ? worst_of(&target->service.checks, NULL, check->listed.id) : NULL;
    if (node)
        worst = worst_of(&node->checks, worst, check->listed.id);

    AUTO(free_text) char *output = NULL;
    if (!target)
        output = text_format("Service \"%s\" is not registered on this node", target_id);
    else if (worst && worst->status != HEALTH_PASSING)
        /* Without its output, which two aliases of each other would make longer for ever. */
        output = text_format("Aliased check \"%s\" failing", text_or_empty(worst->name));
    enum health_status status = worst ? worst->status : HEALTH_PASSING;
    set_result(check, target ? status : HEALTH_CRITICAL, text_or(output, "All checks passing."));
    report(check);
}

static void start(struct outside_check *check)
{
    const struct health_definition *definition = &check->listed.definition;
    check->needs_start = false;
    if (definition->kind == HEALTH_KIND_TTL) {
        timer_set_after(&check->expiry, definition->interval, on_expired);
    } else if (definition->kind == HEALTH_KIND_ALIAS) {
        list_append(&check->all->aliases, &check->alias);
    } else {
        check->runner = (struct check_runner){.definition = definition, .probed = on_probed};
        check->runner.machine.state.status = check->listed.status;
        check->runner.machine.state.has_passed = check->was_stored_before;
        (check->was_stored_before ? check_runner_resume : check_runner_begin)(&check->runner);
    }
}

static void settle(struct deferred *soon)
{
    struct outside_checks *all = CONTAINER_OF(soon, struct outside_checks, soon);
    list_each (check, &all->unsettled, struct outside_check, unsettled) {
        link_remove(&check->unsettled);
        if (check->is_gone) {
            check_free(check);
            continue;
        }
        if (check->needs_start)
            start(check);
        nanos patience = check->listed.definition.deregister_after;
        if (!check->service_id || patience <= 0 || check->listed.status != HEALTH_CRITICAL)
            timer_stop(&check->reaping);
        else if (!timer_is_set(&check->reaping))
            timer_set_after(&check->reaping, patience, on_critical_too_long);
        report(check);
    }
    list_each (check, &all->aliases, struct outside_check, alias)
        follow_alias(check);
}

static void unsettle(struct outside_check *check)
{
    if (!link_is_listed(&check->unsettled))
        list_append(&check->all->unsettled, &check->unsettled);
}

static void halt(struct outside_check *check)
{
    check_runner_stop(&check->runner);
    timer_stop(&check->expiry);
    timer_stop(&check->reaping);
    link_remove(&check->alias);
    check->has_result = false;
    check->needs_start = true;
}

static void note_listed(struct outside_checks *all, const char *service_id, const struct health_check *listed,
                        uint64_t create_index)
{
    struct outside_check *check = dict_get(&all->by_id, listed->id);
    if (!check) {
        check = NEW(struct outside_check);
        check->all = all;
        dict_put(&all->by_id, listed->id, check);
    }
    if (create_index != check->create_index ||
        !type_equal(&type_health_definition, &check->listed.definition, &listed->definition)) {
        halt(check);
        check->was_stored_before = !replica_is_ready(all->catalog->replica);
        type_copy(&type_health_check, &check->listed, listed);
    }
    text_set(&check->service_id, service_id);
    check->listed.status = listed->status;
    text_set(&check->listed.output, listed->output);
    check->create_index = create_index;
    check->is_gone = false;
    unsettle(check);
}

/* The checks of one record. */
struct owner {
    const char *service_id;
    struct health_checks checks;
    struct check_stamps stamps;
};

static struct owner owner_in(const struct table *table, const void *record)
{
    const struct catalog_node *node = record;
    const struct catalog_entry *entry = record;
    if (record && table == &catalog_nodes_table)
        return (struct owner){NULL, node->checks, node->stamps};
    if (record && text_is_empty(entry->allocation_id))
        return (struct owner){entry->service.id, entry->service.checks, entry->stamps};
    return (struct owner){0};
}

static void on_changed(struct replica_observer *observer, const struct table *table, const void *before,
                       const void *after)
{
    struct outside_checks *all = CONTAINER_OF(observer, struct outside_checks, observer);
    if ((table != &catalog_nodes_table && table != &catalog_entries_table) ||
        !text_equal(table->keys[BY_KEY](after ? after : before).parts[0], all->catalog->node_id))
        return;
    struct owner old = owner_in(table, before), new = owner_in(table, after);
    vec_each (listed, &old.checks) {
        struct outside_check *check = dict_get(&all->by_id, listed->id);
        if (check && text_equal(check->service_id, old.service_id)) {
            check->is_gone = true;
            unsettle(check);
        }
    }
    for (size_t i = 0; i < new.checks.len; i++)
        if (new.checks.items[i].definition.kind != HEALTH_KIND_NONE)
            note_listed(all, new.service_id, &new.checks.items[i],
                        check_stamp_at(&new.stamps, i).create_index);
    defer(&all->soon, settle);
}

bool outside_checks_take_update(struct outside_checks *checks, const struct health_check *update)
{
    struct outside_check *check = dict_get(&checks->by_id, update->id);
    if (!check || check->is_gone || check->listed.definition.kind != HEALTH_KIND_TTL)
        return false;
    timer_set_after(&check->expiry, check->listed.definition.interval, on_expired);
    set_result(check, update->status, update->output);
    /* In case the caller's write fails. */
    if (!timer_is_set(&check->retry) &&
        (check->status != check->listed.status || !text_equal(check->output, check->listed.output)))
        timer_set_after(&check->retry, SECOND, on_retry);
    return true;
}

struct outside_checks *outside_checks_start(struct catalog *catalog)
{
    struct outside_checks *checks = NEW(struct outside_checks);
    *checks = (struct outside_checks){.catalog = catalog, .observer.changed = on_changed};
    replica_observe(catalog->replica, &checks->observer);
    return checks;
}

void outside_checks_stop(struct outside_checks *checks)
{
    if (!checks)
        return;
    link_remove(&checks->observer.link);
    defer_cancel(&checks->soon);
    dict_each (check, &checks->by_id, struct outside_check)
        check_free(check);
    dict_clear(&checks->by_id);
    free(checks);
}
