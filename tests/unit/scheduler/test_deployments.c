#include "unit/scheduler/cluster.h"

static struct job *release(const char *update, int count, int number)
{
    AUTO(free_text) char *group = text_format("count = %d\nupdate {\n%s\n}", count, update);
    return web_job("", group, "", number);
}

/* With release 0 healthy and stable. */
static struct cluster running(const char *update, int count)
{
    struct cluster cluster = cluster_new(1);
    cluster_add_node(&cluster, "a", NULL);
    cluster_submit(&cluster, release(update, count, 0));
    cluster_obey(&cluster);
    assert_int_equal(cluster_deployment(&cluster)->status, DEPLOYMENT_SUCCESSFUL);
    assert_true(cluster_listing(&cluster, "web")->job->stable);
    return cluster;
}

/* Ends what the newest allocation of that name waits for, and has it start and miss its healthy deadline. */
static void turn_out_unhealthy(struct cluster *cluster, int64_t index)
{
    const struct allocation *previous =
        state_allocation(cluster->state, cluster_instance(cluster, index)->previous_allocation);
    if (previous)
        cluster_report(cluster, previous, CLIENT_COMPLETE, VERDICT_NONE);
    cluster_report(cluster, cluster_instance(cluster, index), CLIENT_RUNNING, VERDICT_UNHEALTHY);
}

TEST(a_rolling_update_goes_on_only_as_replacements_become_healthy)
{
    AUTO(cluster_clear) struct cluster c = running("max_parallel = 2", 5);
    cluster_submit(&c, release("max_parallel = 2", 5, 1));
    assert_layout(&c, "0:v1w 1:v1w 2:v0 3:v0 4:v0");
    cluster_obey(&c);
    assert_layout(&c, "0:v1 1:v1 2:v1w 3:v1w 4:v0");
    cluster_obey(&c);
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_RUNNING);
    cluster_obey(&c);
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(an_edit_in_place_keeps_the_allocations_and_wants_new_verdicts)
{
    AUTO(cluster_clear) struct cluster c = running("", 2);
    AUTO(unref_record) const struct allocation *before = record_ref(cluster_instance(&c, 1));
    cluster_submit(&c, web_job("", "count = 2", "service { name = \"added\" }", 0));
    assert_layout(&c, "0:v1 1:v1");
    assert_string_equal(cluster_instance(&c, 1)->id, before->id);
    cluster_report(&c, before, CLIENT_RUNNING, VERDICT_HEALTHY);
    assert_int_equal(allocation_verdict(cluster_instance(&c, 1)), VERDICT_NONE);
    cluster_obey(&c);
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(an_update_that_cannot_be_placed_stops_nothing_and_still_reaches_a_verdict)
{
    AUTO(cluster_clear) struct cluster c = running("", 2);
    cluster_submit(&c, web_job("", "count = 2", "resources { memory = 5000 }", 1));
    cluster_wait(&c, 10 * MINUTE);
    assert_layout(&c, "0:v0 1:v0");
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_FAILED);
}

TEST(canaries_wait_for_promotion_and_then_stand_in_for_the_old)
{
    AUTO(cluster_clear) struct cluster c = running("canary = 2", 3);
    cluster_submit(&c, release("canary = 2", 3, 1));
    assert_layout(&c, "0:v0 0:v1c 1:v0 1:v1c 2:v0");
    struct error err;
    assert_int_equal(
        CLUSTER_TRY(&c, deployment_promote(&tx, cluster_deployment(&c)->id, NULL, &outcome, &err)), -1);
    assert_string_equal(err.message, "Task group \"g\" has 0/2 healthy allocations");
    cluster_obey(&c);
    cluster_wait(&c, 24 * HOUR);
    assert_string_equal(cluster_deployment(&c)->status_description,
                        "Deployment is running but requires manual promotion");

    CLUSTER_DO(&c, allocation_stop(&tx, cluster_instance(&c, 2)->id, false, &outcome, NULL));
    cluster_obey(&c);
    assert_layout(&c, "0:v0 0:v1c 1:v0 1:v1c 2:v0");
    CLUSTER_DO(&c, deployment_promote(&tx, cluster_deployment(&c)->id, NULL, &outcome, NULL));
    assert_layout(&c, "0:v1 1:v1 2:v1w");
    cluster_obey(&c);
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(blue_green_promotes_itself)
{
    const char *update = "canary = 2\nauto_promote = true";
    AUTO(cluster_clear) struct cluster c = running(update, 2);
    cluster_submit(&c, release(update, 2, 1));
    cluster_obey(&c);
    assert_layout(&c, "0:v1 1:v1");
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(a_failing_canary_is_rescheduled_until_the_deadline_and_then_reverted)
{
    const char *update = "canary = 1\nauto_revert = true";
    AUTO(cluster_clear) struct cluster c = running(update, 2);
    AUTO(free_text) char *old = text_dup(cluster_instance(&c, 1)->id);
    cluster_submit(&c, release(update, 2, 1));
    AUTO(free_text) char *broken = text_dup(cluster_deployment(&c)->id);
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_FAILED, VERDICT_NONE);
    cluster_wait(&c, 30 * SECOND);
    assert_layout(&c, "0:v0 0:v1c 1:v0");
    cluster_restart(&c);
    cluster_wait(&c, 10 * MINUTE - 30 * SECOND - 1);
    assert_int_equal(state_deployment(c.state, broken)->status, DEPLOYMENT_RUNNING);
    cluster_wait(&c, 1);
    assert_string_equal(state_deployment(c.state, broken)->status_description,
                        "Failed due to progress deadline - rolling back to job version 0");
    assert_layout(&c, "0:v2 1:v2");
    assert_string_equal(cluster_instance(&c, 1)->id, old);

    /* The revert fails in its turn, and that is the end of it. */
    cluster_wait(&c, HOUR);
    assert_contains(cluster_deployment(&c)->status_description, "current job has same specification");
    assert_int_equal(cluster_listing(&c, "web")->job->version, 2);
}

TEST(without_a_progress_deadline_the_first_unhealthy_allocation_fails_it)
{
    const char *update = "progress_deadline = \"0s\"";
    AUTO(cluster_clear) struct cluster c = running(update, 3);
    cluster_submit(&c, release(update, 3, 1));
    turn_out_unhealthy(&c, 0);
    assert_string_equal(cluster_deployment(&c)->status_description, "Failed due to unhealthy allocations");
    cluster_report(&c, cluster_instance(&c, 2), CLIENT_FAILED, VERDICT_NONE);
    cluster_wait(&c, MINUTE);
    assert_layout(&c, "0:v1 1:v0 2:v0");
}

TEST(a_superseding_edit_replaces_what_is_broken_before_what_serves)
{
    AUTO(cluster_clear) struct cluster c = running("", 3);
    cluster_submit(&c, release("", 3, 1));
    cluster_obey(&c);
    turn_out_unhealthy(&c, 1);
    AUTO(free_text) char *superseded = text_dup(cluster_deployment(&c)->id);
    cluster_submit(&c, release("", 3, 2));
    assert_int_equal(state_deployment(c.state, superseded)->status, DEPLOYMENT_CANCELLED);
    assert_layout(&c, "0:v1 1:v2w 2:v0");
}

TEST(a_pause_stops_the_rollout_and_its_clock)
{
    AUTO(cluster_clear) struct cluster c = running("", 2);
    cluster_submit(&c, release("", 2, 1));
    CLUSTER_DO(&c, deployment_pause(&tx, cluster_deployment(&c)->id, true, &outcome, NULL));
    cluster_obey(&c);
    cluster_wait(&c, HOUR);
    assert_layout(&c, "0:v1 1:v0");
    CLUSTER_DO(&c, deployment_pause(&tx, cluster_deployment(&c)->id, false, &outcome, NULL));
    assert_layout(&c, "0:v1 1:v1w");
    assert_int_equal(deployment_group(cluster_deployment(&c), "g")->require_progress_by, c.now + 10 * MINUTE);
}

static bool take_slot(struct cluster *cluster, int64_t index)
{
    bool granted;
    CLUSTER_DO(cluster, (granted = restart_slot_take(&tx, cluster_instance(cluster, index)), 0));
    return granted;
}

TEST(restarts_and_updates_share_one_budget)
{
    AUTO(cluster_clear) struct cluster c = running("", 3);
    assert_true(take_slot(&c, 2));
    assert_true(take_slot(&c, 2));
    assert_false(take_slot(&c, 1));
    CLUSTER_DO(&c, (restart_slot_release(&tx, cluster_instance(&c, 2)), 0));
    assert_true(take_slot(&c, 1));
    cluster_wait(&c, 5 * MINUTE);
    assert_true(take_slot(&c, 2));

    cluster_submit(&c, release("", 3, 1));
    assert_layout(&c, "0:v0 1:v0 2:v1w");
    assert_false(take_slot(&c, 0));
}

TEST(scaling_and_reverting_make_versions)
{
    AUTO(cluster_clear) struct cluster c = running("", 3);
    int64_t count = 1;
    struct scaling_event event = {.count = &count};
    CLUSTER_DO(&c, job_scale(&tx, "default", "web", "g", &event, &outcome, NULL));
    assert_layout(&c, "0:v1");
    struct error err;
    assert_int_equal(CLUSTER_TRY(&c, job_scale(&tx, "default", "web", "g", &event, &outcome, &err)), -1);
    assert_contains(err.message, "active deployment");
    assert_int_equal(map_find(&cluster_listing(&c, "web")->scaling_events, "g")->items[0].previous_count, 3);

    CLUSTER_DO(&c, job_revert(&tx, "default", "web", 0, NULL, &outcome, NULL));
    assert_layout(&c, "0:v2 1:v2 2:v2");
    assert_int_equal(CLUSTER_TRY(&c, job_revert(&tx, "default", "web", 9, NULL, &outcome, &err)), -1);
    assert_int_equal(err.kind, ERROR_NOT_FOUND);
}

TEST(scaling_down_keeps_those_that_serve_and_the_names_drift_back)
{
    AUTO(cluster_clear) struct cluster c = running("", 4);
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_FAILED, VERDICT_NONE);
    cluster_report(&c, cluster_instance(&c, 1), CLIENT_PENDING, VERDICT_NONE);
    cluster_submit(&c, release("", 3, 0));
    assert_layout(&c, "1:v1 2:v1 3:v1");
    cluster_submit(&c, release("", 1, 0));
    assert_layout(&c, "2:v2");
    cluster_submit(&c, release("", 1, 1));
    assert_layout(&c, "0:v3w");
}

TEST(an_operator_gives_manual_verdicts)
{
    const char *update = "health_check = \"manual\"\nauto_revert = true";
    AUTO(cluster_clear) struct cluster c = running(update, 2);
    cluster_submit(&c, release(update, 2, 1));
    AUTO(strlist_clear) struct strlist ids = {0};
    strlist_add(&ids, cluster_instance(&c, 0)->id);
    struct outcome result = {0};
    CLUSTER_DO(&c, deployment_set_health(&tx, cluster_deployment(&c)->id, &(struct strlist){0}, &ids, &result,
                                         NULL));
    assert_true(result.reverted && result.reverted_version == 0);
    assert_layout(&c, "0:v2w 1:v2");
}

TEST(a_verdict_reached_while_the_servers_were_away_still_counts)
{
    AUTO(cluster_clear) struct cluster c = running("auto_revert = true", 1);
    cluster_submit(&c, release("auto_revert = true", 1, 1));
    c.now += HOUR;
    cluster_restart(&c);
    c.scheduler.patient_until = c.now + 5 * SECOND;
    cluster_wait(&c, 2 * SECOND);
    cluster_obey(&c);
    assert_layout(&c, "0:v1");
    assert_int_equal(cluster_deployment(&c)->status, DEPLOYMENT_SUCCESSFUL);
}
