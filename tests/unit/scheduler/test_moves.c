/* Drains, partitions and purges. */
#include "unit/scheduler/cluster.h"

struct pair {
    struct cluster c;
    struct uuid a, b;
};

static void pair_clear(struct pair *pair)
{
    cluster_clear(&pair->c);
}

/* The job runs healthy on node a. Node b is empty. */
static struct pair running(const char *group)
{
    struct pair p = {cluster_new(1)};
    p.a = cluster_add_node(&p.c, "a", NULL);
    cluster_submit(&p.c, web_job("", group, "", 0));
    cluster_obey(&p.c);
    p.b = cluster_add_node(&p.c, "b", NULL);
    return p;
}

static void drain(struct pair *p, nanos deadline)
{
    CLUSTER_DO(&p->c,
               node_set_drain(&tx, p->a.text, &(struct drain_order){&(struct drain_spec){deadline}}, NULL));
}

static const struct node *node_a(const struct pair *p)
{
    return state_node(p->c.state, p->a.text);
}

static int live_on(const struct pair *p, struct uuid node, const char *job)
{
    int live = 0;
    cursor_each (allocation, struct allocation, state_node_allocations(p->c.state, node.text))
        live += !allocation_is_terminal(allocation) && text_equal(allocation->job_id, job);
    return live;
}

static const struct allocation *predecessor(const struct pair *p, int64_t index)
{
    return state_allocation(p->c.state, cluster_instance(&p->c, index)->previous_allocation);
}

static void add_job(struct pair *p, const char *type)
{
    AUTO(free_text)
    char *setting = text_format(
        "type = \"%s\"\nconstraint {\n attribute = \"${node.unique.name}\"\n value = \"a\"\n}", type);
    struct job *job = web_job(setting, "", "", 0);
    text_set(&job->id, type);
    cluster_submit(&p->c, job);
    cluster_obey(&p->c);
}

static void cut_off(struct pair *p)
{
    cluster_lose_node(&p->c, p->a.text);
    cluster_settle(&p->c);
}

static void reconnect(struct pair *p, const char *id)
{
    CLUSTER_DO(&p->c, (node_revive(&tx, node_a(p)), 0));
    cluster_report(&p->c, state_allocation(p->c.state, id), CLIENT_RUNNING, VERDICT_HEALTHY);
}

TEST(a_drain_waits_for_each_replacement_to_be_healthy_and_not_only_running)
{
    AUTO(pair_clear) struct pair p = running("count = 2");
    drain(&p, HOUR);
    assert_int_equal(live_on(&p, p.a, "web"), 1);
    int64_t moved = allocation_is_held_back(cluster_instance(&p.c, 1));
    cluster_report(&p.c, predecessor(&p, moved), CLIENT_COMPLETE, VERDICT_NONE);
    cluster_report(&p.c, cluster_instance(&p.c, moved), CLIENT_RUNNING, VERDICT_NONE);
    cluster_restart(&p.c);
    cluster_wait(&p.c, MINUTE);
    assert_int_equal(live_on(&p, p.a, "web"), 1);

    cluster_report(&p.c, cluster_instance(&p.c, moved), CLIENT_RUNNING, VERDICT_HEALTHY);
    assert_int_equal(live_on(&p, p.a, "web"), 0);
    assert_non_null(node_a(&p)->drain);
    cluster_obey(&p.c);
    assert_null(node_a(&p)->drain);
    assert_int_equal(node_a(&p)->eligibility, NODE_INELIGIBLE);
    assert_layout(&p.c, "0:v0 1:v0");
}

TEST(a_drain_and_an_update_share_one_budget)
{
    AUTO(pair_clear) struct pair p = running("count = 3\nmigrate { max_parallel = 3 }");
    cluster_submit(&p.c, web_job("", "count = 3\nmigrate { max_parallel = 3 }", "", 1));
    drain(&p, HOUR);
    assert_layout(&p.c, "0:v1w 1:v0 2:v0");
    for (int round = 0; round < 3; round++)
        cluster_obey(&p.c);
    assert_layout(&p.c, "0:v1 1:v1 2:v1");
    assert_int_equal(live_on(&p, p.b, "web"), 3);
    assert_int_equal(cluster_deployment(&p.c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(start_first_keeps_the_old_copy_until_the_new_is_healthy_or_the_deadline)
{
    const char *const groups[] = {"update { canary = 1 }", "meta { muster_drain = \"start-first\" }"};
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        AUTO(pair_clear) struct pair p = running(groups[i]);
        drain(&p, HOUR);
        cluster_report(&p.c, cluster_instance(&p.c, 0), CLIENT_RUNNING, i ? VERDICT_UNHEALTHY : VERDICT_NONE);
        cluster_wait(&p.c, HOUR - SECOND);
        assert_layout(&p.c, "0:v0 0:v0");
        if (i)
            cluster_wait(&p.c, SECOND);
        else
            cluster_report(&p.c, cluster_instance(&p.c, 0), CLIENT_RUNNING, VERDICT_HEALTHY);
        assert_layout(&p.c, "0:v0");
        assert_int_equal(live_on(&p, p.b, "web"), 1);
    }
}

TEST(canaries_do_not_overlap_when_the_group_says_so_or_has_data_to_copy)
{
    const char *const groups[] = {"update { canary = 1 }\nmeta { muster_drain = \"stop-first\" }",
                                  "update { canary = 1 }\nephemeral_disk { migrate = true }"};
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        AUTO(pair_clear) struct pair p = running(groups[i]);
        drain(&p, HOUR);
        assert_layout(&p.c, "0:v0w");
    }
}

TEST(start_first_without_room_stops_nothing)
{
    AUTO(pair_clear) struct pair p = running("update { canary = 1 }");
    CLUSTER_DO(&p.c, node_set_eligibility(&tx, p.b.text, NODE_INELIGIBLE, NULL));
    drain(&p, 0);
    cluster_wait(&p.c, 24 * HOUR);
    assert_int_equal(live_on(&p, p.a, "web"), 1);
    CLUSTER_DO(&p.c, node_set_eligibility(&tx, p.b.text, NODE_ELIGIBLE, NULL));
    assert_layout(&p.c, "0:v0 0:v0");

    CLUSTER_DO(&p.c, node_set_drain(&tx, p.a.text, &(struct drain_order){.mark_eligible = true}, NULL));
    cluster_obey(&p.c);
    assert_layout(&p.c, "0:v0"); /* A move that has begun is finished. */
}

TEST(batch_work_has_until_the_deadline_and_system_jobs_go_last)
{
    AUTO(pair_clear) struct pair p = running("");
    add_job(&p, "batch");
    add_job(&p, "system");
    drain(&p, HOUR);
    assert_int_equal(CLUSTER_TRY(&p.c, node_set_eligibility(&tx, p.a.text, NODE_ELIGIBLE, NULL)), -1);
    cluster_obey(&p.c);
    cluster_wait(&p.c, HOUR - SECOND);
    assert_int_equal(live_on(&p, p.a, "batch"), 1);
    cluster_wait(&p.c, SECOND);
    assert_int_equal(live_on(&p, p.a, "batch"), 0);
    assert_int_equal(live_on(&p, p.a, "system"), 1);
    cluster_obey(&p.c);
    assert_int_equal(live_on(&p, p.a, "system"), 0);
    cluster_obey(&p.c);
    assert_int_equal(node_a(&p)->last_drain->status, DRAIN_STATUS_COMPLETE);

    CLUSTER_DO(&p.c, node_set_drain(&tx, p.a.text, &(struct drain_order){.mark_eligible = true}, NULL));
    assert_int_equal(live_on(&p, p.a, "system") + live_on(&p, p.a, "batch"), 2);
}

TEST(after_a_partition_one_of_the_two_copies_is_kept)
{
    const struct {
        const char *rule;
        enum health_verdict replacement;
        bool keeps_original;
    } cases[] = {
        {"keep_original", VERDICT_HEALTHY, true},   {"keep_replacement", VERDICT_HEALTHY, false},
        {"longest_running", VERDICT_HEALTHY, true}, {"best_score", VERDICT_HEALTHY, true},
        {"best_score", VERDICT_NONE, true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text)
        char *group =
            text_format("disconnect {\n lost_after = \"1h\"\n reconcile = \"%s\"\n}", cases[i].rule);
        AUTO(pair_clear) struct pair p = running(group);
        cut_off(&p);
        assert_int_equal(node_a(&p)->status, NODE_DISCONNECTED);
        assert_int_equal(predecessor(&p, 0)->client_status, CLIENT_UNKNOWN);
        cluster_report(&p.c, cluster_instance(&p.c, 0), CLIENT_RUNNING, cases[i].replacement);
        reconnect(&p, predecessor(&p, 0)->id);
        assert_layout(&p.c, "0:v0");
        assert_int_equal(live_on(&p, p.a, "web"), cases[i].keeps_original);
    }
}

TEST(an_original_of_an_older_version_gives_way)
{
    const char *group = "disconnect {\n lost_after = \"1h\"\n reconcile = \"keep_original\"\n}";
    AUTO(pair_clear) struct pair p = running(group);
    cut_off(&p);
    AUTO(free_text) char *original = text_dup(predecessor(&p, 0)->id);
    cluster_submit(&p.c, web_job("", group, "", 1));
    cluster_obey(&p.c);
    reconnect(&p, original);
    assert_layout(&p.c, "0:v1");
    assert_int_equal(cluster_deployment(&p.c)->status, DEPLOYMENT_SUCCESSFUL);
}

TEST(what_must_not_run_twice_is_replaced_only_when_its_time_is_up)
{
    const struct {
        const char *group;
        nanos patience;
    } cases[] = {
        {"disconnect {\n lost_after = \"1h\"\n replace = false\n}", HOUR},
        {"stop_after_client_disconnect = \"1m\"\nshutdown_delay = \"2s\"", MINUTE + (10 + 2 + 5) * SECOND},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(pair_clear) struct pair p = running(cases[i].group);
        cut_off(&p);
        cluster_restart(&p.c);
        cluster_wait(&p.c, cases[i].patience - 1);
        assert_int_equal(live_on(&p, p.b, "web"), 0);
        cluster_wait(&p.c, 1);
        assert_int_equal(live_on(&p, p.b, "web"), 1);
        assert_int_equal(predecessor(&p, 0)->client_status, CLIENT_LOST);
        assert_int_equal(node_a(&p)->status, NODE_DOWN);
    }
}

TEST(an_operator_can_vouch_that_an_unknown_allocation_is_gone)
{
    AUTO(pair_clear) struct pair p = running("disconnect {\n lost_after = \"1h\"\n replace = false\n}");
    cut_off(&p);
    CLUSTER_DO(&p.c, allocation_stop(&tx, cluster_instance(&p.c, 0)->id, false, &outcome, NULL));
    assert_layout(&p.c, "0:v0");
    assert_int_equal(live_on(&p, p.b, "web"), 1);
}

TEST(a_forced_drain_and_a_purge_may_take_many_batches)
{
    const char *huge = "\"NodeResources\":{\"Cpu\":{\"CpuShares\":1000000},\"Memory\":{\"MemoryMB\":1000000},"
                       "\"Disk\":{\"DiskMB\":100000000},"
                       "\"NodeNetworks\":[{\"Mode\":\"host\"}]}";
    AUTO(pair_clear) struct pair p = {cluster_new(1)};
    p.a = cluster_add_node(&p.c, "a", huge);
    cluster_submit(&p.c, web_job("", "count = 1500", "", 0));
    cluster_obey(&p.c);
    p.b = cluster_add_node(&p.c, "b", huge);
    drain(&p, -SECOND);
    assert_int_equal(live_on(&p, p.b, "web"), 1500);
    cluster_obey(&p.c);

    CLUSTER_DO(&p.c, node_set_drain(&tx, p.a.text, &(struct drain_order){.mark_eligible = true}, NULL));
    assert_int_equal(CLUSTER_TRY(&p.c, node_purge(&tx, p.b.text, NULL)), 0);
    assert_non_null(state_node(p.c.state, p.b.text));
    cluster_settle(&p.c);
    assert_null(state_node(p.c.state, p.b.text));
    assert_int_equal(live_on(&p, p.a, "web"), 1500);
}
