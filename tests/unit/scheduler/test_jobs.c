#include "scheduler/collect.h"
#include "scheduler/node_changes.h"
#include "scheduler/reschedule.h"
#include "unit/scheduler/cluster.h"

#define BATCH "type = \"batch\""

static struct cluster one_node(void)
{
    struct cluster cluster = cluster_new(1);
    cluster_add_node(&cluster, "a", NULL);
    return cluster;
}

static const struct group_summary *summary(const struct cluster *cluster)
{
    return map_find(&state_summary(cluster->state, "default", "web")->groups, "g");
}

static void deregister(struct cluster *cluster, bool purge)
{
    CLUSTER_DO(cluster, job_deregister(&tx, &(struct job_removal){"default", "web", purge}, &outcome, NULL));
}

static void collect(struct cluster *cluster, struct retention retention)
{
    AUTO(collection_clear) struct collection collection = {.retention = retention};
    for (bool is_complete = false; !is_complete;)
        CLUSTER_DO(cluster, (is_complete = collection_step(&collection, &tx), 0));
}

TEST(an_unchanged_job_changes_nothing_and_a_stale_index_is_refused)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job("", "", "", 0));
    cluster_obey(&c);
    const struct listing *listing = cluster_listing(&c, "web");
    const struct allocation *allocation = cluster_instance(&c, 0);
    assert_int_equal(cluster_submit(&c, web_job("", "", "", 0))->status, EVALUATION_COMPLETE);
    assert_ptr_equal(cluster_listing(&c, "web"), listing);
    assert_ptr_equal(cluster_instance(&c, 0), allocation);

    AUTO(unref_record) struct job *edit = web_job("", "", "", 1);
    struct job_registration registration = {edit, .enforce_index = true,
                                            .job_modify_index = listing->job_index + 1};
    struct error err;
    assert_int_equal(CLUSTER_TRY(&c, job_register(&tx, &registration, &outcome, &err)), -1);
    assert_contains(err.message, "conflicting job modify index");
    registration.job_modify_index--;
    CLUSTER_DO(&c, job_register(&tx, &registration, &outcome, &err));
    assert_int_equal(cluster_listing(&c, "web")->job->version, 1);

    AUTO(unref_record) struct job *batch = web_job(BATCH, "", "", 1);
    assert_int_equal(CLUSTER_TRY(&c, job_register(&tx, &(struct job_registration){batch}, &outcome, &err)),
                     -1);
    assert_contains(err.message, "cannot update job from type \"service\" to \"batch\"");
}

TEST(a_purged_jobs_allocations_keep_their_own_version)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job("", "", "", 7));
    cluster_obey(&c);
    AUTO(free_text) char *old = text_dup(cluster_instance(&c, 0)->id);
    deregister(&c, true);
    assert_null(cluster_listing(&c, "web"));
    cluster_submit(&c, web_job("", "", "", 8));
    collect(&c, (struct retention){0});
    cluster_restart(&c);
    assert_string_equal(
        strmap_get(&state_allocation(c.state, old)->job->groups.items[0].tasks.items[0].env, "RELEASE"), "7");
    assert_string_equal(cluster_layout(&c, "web"), "0:v0");
    assert_int_equal(state_job_history(c.state, cluster_listing(&c, "web")).len, 1);
    cluster_obey(&c);
    assert_true(summary(&c)->running == 1 && summary(&c)->complete == 0);
}

TEST(a_batch_job_runs_once_for_each_version_even_after_a_collection)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job(BATCH, "count = 2", "", 0));
    assert_null(cluster_deployment(&c));
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_COMPLETE, VERDICT_NONE);
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_RUNNING, VERDICT_NONE);
    collect(&c, (struct retention){0});
    cluster_submit(&c, web_job(BATCH, "count = 2", "", 0));
    assert_string_equal(cluster_layout(&c, "web"), "1:v0");
    assert_int_equal(cluster_listing(&c, "web")->status, JOB_RUNNING);
    cluster_report(&c, cluster_instance(&c, 1), CLIENT_COMPLETE, VERDICT_NONE);
    assert_int_equal(cluster_listing(&c, "web")->status, JOB_DEAD);
    assert_int_equal(summary(&c)->complete, 2);
    cluster_submit(&c, web_job(BATCH, "count = 2", "", 1));
    assert_string_equal(cluster_layout(&c, "web"), "0:v1 1:v1");
}

TEST(a_failure_is_rescheduled_elsewhere_after_its_delay_until_attempts_run_out)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_add_node(&c, "b", NULL);
    cluster_submit(&c, web_job(BATCH,
                               "reschedule {\n attempts = 2\n interval = \"1h\"\n delay = \"10s\"\n"
                               "delay_function = \"exponential\"\n max_delay = \"5m\"\n}",
                               "", 0));
    AUTO(free_text) char *first_node = text_dup(cluster_instance(&c, 0)->node_id);
    for (nanos delay = 10 * SECOND; delay <= 20 * SECOND; delay *= 2) {
        cluster_report(&c, cluster_instance(&c, 0), CLIENT_FAILED, VERDICT_NONE);
        assert_int_equal(cluster_listing(&c, "web")->status, JOB_PENDING);
        cluster_wait(&c, delay - 1);
        cluster_restart(&c);
        assert_string_equal(cluster_layout(&c, "web"), "");
        cluster_wait(&c, 1);
        assert_string_equal(cluster_layout(&c, "web"), "0:v0");
        assert_true(delay > 10 * SECOND || !text_equal(cluster_instance(&c, 0)->node_id, first_node));
    }
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_FAILED, VERDICT_NONE);
    cluster_wait(&c, 2 * HOUR);
    assert_int_equal(cluster_listing(&c, "web")->status, JOB_DEAD);
    assert_int_equal(summary(&c)->failed, 3);
    CLUSTER_DO(&c, job_evaluate(&tx, "default", "web", true, &outcome, NULL));
    assert_string_equal(cluster_layout(&c, "web"), "0:v0");
}

TEST(fibonacci_delays_reach_their_ceiling_and_start_over_after_a_long_run)
{
    struct reschedule_policy policy = {
        .delay = 5 * SECOND, .delay_function = DELAY_FIBONACCI, .max_delay = 30 * SECOND, .unlimited = true};
    struct allocation failed = {0};
    const int64_t ran_for[] = {1, 1, 1, 1, 1, 1, 1, 99, 1, 1},
                  expected[] = {5, 5, 10, 15, 25, 30, 30, 5, 5, 10};
    for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
        failed.modify_time += ran_for[i] * SECOND;
        nanos delay = reschedule_delay(&policy, failed.reschedule_tracker, failed.modify_time);
        assert_int_equal(delay / SECOND, expected[i]);
        struct reschedule_tracker *next = reschedule_track(&policy, &failed, failed.modify_time + delay);
        type_free(&type_reschedule_tracker, failed.reschedule_tracker);
        failed.reschedule_tracker = next;
        failed.modify_time += delay;
    }
    type_clear(&type_allocation, &failed);
}

struct counting_hook {
    struct transaction_hook hook;
    int ended, lost;
};

static void count_end(struct transaction_hook *hook, struct batch *batch, const struct allocation *allocation)
{
    assert_ptr_equal(batch_get(batch, &allocations_table, KEY(allocation->id)), allocation);
    ((struct counting_hook *)hook)->ended++;
}

static void count_loss(struct transaction_hook *hook, UNUSED struct batch *batch,
                       UNUSED const struct node *node)
{
    ((struct counting_hook *)hook)->lost++;
}

TEST(a_lost_nodes_work_moves_and_hooks_hear_of_each_end_once)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct counting_hook counts = {{count_end, count_loss}};
    list_append(&c.hooks, &counts.hook.link);
    struct uuid a = cluster_add_node(&c, "a", NULL);
    cluster_submit(&c, web_job("", "count = 2", "", 0));
    cluster_obey(&c);
    cluster_add_node(&c, "b", NULL);
    cluster_lose_node(&c, a.text);
    cluster_settle(&c);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 1:v0");
    assert_string_equal(cluster_instance(&c, 0)->node_name, "b");
    CLUSTER_DO(&c, (node_revive(&tx, state_node(c.state, a.text)), 0));
    cluster_obey(&c);
    assert_true(summary(&c)->lost == 2 && summary(&c)->running == 2);
    assert_true(counts.ended == 2 && counts.lost == 1);
}

TEST(a_node_hears_of_each_change_and_each_job_version_once)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid node = cluster_add_node(&c, "a", NULL),
                other = cluster_add_node(&c, "b", "\"NodePool\":\"other\"");
    cluster_submit(&c, web_job("", "count = 2", "", 0));
    struct cluster_changes changes = {0};
    assert_true(node_changes(c.state, node.text, &(struct cluster_poll){0}, 0, &changes));
    assert_true(changes.allocations.len == 2 && changes.jobs.len == 1 && changes.has_ids &&
                changes.ids.len == 2);
    uint64_t version = changes.jobs.items[0]->job_modify_index;
    struct cluster_poll poll = {changes.index, {&version, 1}};
    type_clear(&type_cluster_changes, &changes);

    cluster_obey(&c);
    assert_false(node_changes(c.state, node.text, &poll, 0, &changes));
    struct allocation_report foreign = {.id = cluster_instance(&c, 0)->id, .client_status = CLIENT_FAILED};
    CLUSTER_DO(&c, (node_report(&tx, other.text, &foreign), 0));
    assert_int_equal(summary(&c)->running, 2);

    CLUSTER_DO(&c, allocation_stop(&tx, cluster_instance(&c, 0)->id, false, &outcome, NULL));
    assert_string_equal(cluster_layout(&c, "web"), "0:v0w 1:v0");
    assert_true(node_changes(c.state, node.text, &poll, 0, &changes));
    assert_true(changes.allocations.len == 1 && changes.jobs.len == 0 && !changes.has_ids);
    assert_int_equal(changes.allocations.items[0]->desired_status, DESIRED_STOP);
    type_clear(&type_cluster_changes, &changes);
}

TEST(a_system_job_follows_the_nodes_and_rolls_by_its_stagger)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    const char *system = "type = \"system\"\nupdate {\n max_parallel = 2\n stagger = \"30s\"\n}";
    cluster_add_node(&c, "no driver", "\"Drivers\":{\"raw_exec\":{\"Detected\":true}}");
    assert_int_equal(cluster_submit(&c, web_job(system, "", "", 0))->failures.len, 0);
    cluster_add_node(&c, "b", NULL);
    cluster_add_node(&c, "c", NULL);
    cluster_obey(&c);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 0:v0 0:v0");

    cluster_submit(&c, web_job(system, "", "", 1));
    cluster_obey(&c);
    cluster_add_node(&c, "d", NULL);
    cluster_wait(&c, 29 * SECOND);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 0:v1 0:v1 0:v1");
    cluster_wait(&c, SECOND);
    assert_string_equal(cluster_layout(&c, "web"), "0:v1 0:v1 0:v1 0:v1w");

    const char *nowhere = "constraint {\n attribute = \"${node.class}\"\n value = \"none\"\n}";
    assert_int_equal(cluster_submit(&c, web_job(system, nowhere, "", 1))->failures.len, 1);
    assert_string_equal(cluster_layout(&c, "web"), "");
}

TEST(a_sysbatch_job_runs_once_on_each_node)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job("type = \"sysbatch\"", "", "", 0));
    cluster_report(&c, cluster_instance(&c, 0), CLIENT_COMPLETE, VERDICT_NONE);
    assert_int_equal(cluster_listing(&c, "web")->status, JOB_DEAD);
    cluster_add_node(&c, "b", NULL);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0");
    assert_string_equal(cluster_instance(&c, 0)->node_name, "b");
}

TEST(collection_waits_for_age_and_then_leaves_nothing_of_a_stopped_job)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    struct retention retention = {4 * HOUR, HOUR, 24 * HOUR, HOUR, 24 * HOUR};
    for (int release = 0; release < 10; release++) {
        cluster_submit(&c, web_job("", "", "", release));
        cluster_obey(&c);
    }
    collect(&c, retention);
    assert_int_equal(state_count(c.state, &allocations_table), 10);
    cluster_wait(&c, HOUR);
    collect(&c, retention);
    assert_int_equal(state_count(c.state, &allocations_table), 1);
    assert_int_equal(state_count(c.state, &evaluations_table), 1);
    assert_int_equal(state_count(c.state, &deployments_table), 1);
    assert_int_equal(state_count(c.state, &job_versions_table), JOB_HISTORY_LENGTH);

    deregister(&c, false);
    cluster_obey(&c);
    cluster_lose_node(&c, cluster_instance(&c, 0)->node_id);
    cluster_wait(&c, 24 * HOUR);
    collect(&c, retention);
    for (size_t at = 0; state_table_at(c.state, at); at++)
        assert_int_equal(state_count(c.state, state_table_at(c.state, at)),
                         state_table_at(c.state, at) == &node_pools_table);
}

TEST(an_allocation_whose_record_was_lost_is_replaced)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job("", "count = 2", "", 0));
    cluster_obey(&c);
    size_t batches = c.batches;
    CLUSTER_DO(&c, (job_repair(&tx, cluster_listing(&c, "web")), 0));
    assert_int_equal(c.batches, batches);

    state_swap(c.state, &allocations_table, cluster_instance(&c, 0), NULL);
    cluster_restart(&c);
    CLUSTER_DO(&c, (job_repair(&tx, cluster_listing(&c, "web")), 0));
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 1:v0");
    assert_true(summary(&c)->starting == 1 && summary(&c)->running == 1);
}

TEST(a_lost_version_stops_nothing_and_the_next_takes_over)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    cluster_submit(&c, web_job("", "count = 2", "", 0));
    cluster_obey(&c);
    state_swap(c.state, &job_versions_table, cluster_listing(&c, "web")->job, NULL);
    cluster_restart(&c);
    CLUSTER_DO(&c, job_evaluate(&tx, "default", "web", false, &outcome, NULL));
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 1:v0");

    cluster_submit(&c, web_job("", "count = 2", "", 0));
    assert_string_equal(cluster_layout(&c, "web"), "0:v1w 1:v0");
    CLUSTER_DO(&c, deployment_pause(&tx, cluster_deployment(&c)->id, true, &outcome, NULL));
    cluster_report(&c, cluster_instance(&c, 1), CLIENT_FAILED, VERDICT_NONE);
    cluster_wait(&c, MINUTE);
    assert_string_equal(cluster_layout(&c, "web"), "0:v1w 1:v1");
}

TEST(what_is_too_large_to_store_holds_up_nothing_else)
{
    AUTO(cluster_clear) struct cluster c = one_node();
    AUTO(buf_clear) struct buf huge = {0};
    buf_add_repeated(&huge, 'x', 700 * 1024);
    /* The reason for the failure repeats the value, in two evaluations. */
    AUTO(free_text)
    char *constraint = text_format("constraint {\n attribute = \"a\"\n value = \"%s\"\n}", huge.data);
    const struct evaluation *evaluation = cluster_submit(&c, web_job(constraint, "", "", 0));
    assert_int_equal(evaluation->status, EVALUATION_FAILED);
    assert_contains(evaluation->status_description, "split the job");

    cluster_submit(&c, web_job("", "", "", 0));
    struct allocation_report report = {.id = text_dup(cluster_instance(&c, 0)->id),
                                       .client_status = CLIENT_RUNNING};
    for (int i = 0; i < 3; i++)
        task_state_add_event(map_put(&report.task_states, "t"), "Driver", c.now, i < 2 ? huge.data : "short");
    CLUSTER_DO(&c, (node_report(&tx, cluster_instance(&c, 0)->node_id, &report), 0));
    assert_int_equal(map_find(&cluster_instance(&c, 0)->task_states, "t")->events.len, 1);
    type_clear(&type_allocation_report, &report);
}
