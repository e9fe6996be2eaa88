#include "model/version_rule.h"
#include "unit/scheduler/cluster.h"

#define STATIC_PORT "network {\n port \"http\" { static = 8080 }\n}"

static struct job *named_job(const char *name, const char *job, const char *group, const char *task)
{
    struct job *made = web_job(job, group, task, 0);
    text_set(&made->id, name);
    return made;
}

static const struct placement_metrics *failure_of(const struct evaluation *evaluation)
{
    const struct placement_metrics *failure = map_find(&evaluation->failures, "g");
    assert_non_null(failure);
    return failure;
}

static int64_t count_of(const struct counts *counts, const char *reason)
{
    const int64_t *count = map_find(counts, reason);
    if (!count)
        fail_msg("no \"%s\"; the first reason is \"%s\"", reason, counts->len ? counts->items[0].key : "");
    return *count;
}

static int64_t live_on(const struct cluster *cluster, struct uuid node)
{
    int64_t count = 0;
    cursor_each (allocation, struct allocation,
                 state_find(cluster->state, &allocations_table, ALLOCATIONS_BY_NODE, KEY(node.text)))
        count += !allocation_is_terminal(allocation);
    return count;
}

static const struct allocation *only_allocation(const struct cluster *cluster, const char *job)
{
    return cursor_first(state_job_allocations(cluster->state, "default", job));
}

static void stop(struct cluster *cluster, const char *job)
{
    CLUSTER_DO(cluster, job_deregister(&tx, &(struct job_removal){"default", job}, &outcome, NULL));
}

TEST(jobs_are_packed_and_a_groups_instances_are_kept_apart)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid a = cluster_add_node(&c, "a", NULL), b = cluster_add_node(&c, "b", NULL);
    cluster_submit(&c, named_job("one", "", "", ""));
    cluster_submit(&c, named_job("two", "", "", ""));
    cluster_submit(&c, named_job("three", "", "", ""));
    assert_int_equal(live_on(&c, a) * live_on(&c, b), 0);
    cluster_submit(&c, web_job("", "count = 2", "", 0));
    assert_string_not_equal(cluster_instance(&c, 0)->node_id, cluster_instance(&c, 1)->node_id);
}

TEST(what_does_not_fit_is_explained_and_placed_when_room_comes)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    cluster_add_node(&c, "small",
                     "\"NodeClass\":\"tiny\",\"ReservedResources\":{\"Memory\":{\"MemoryMB\":300}}");
    cluster_add_node(&c, "bare", "\"Drivers\":{\"raw_exec\":{\"Detected\":true}}");
    cluster_add_node(&c, "far", "\"Datacenter\":\"dc2\"");
    const struct evaluation *evaluation =
        cluster_submit(&c, web_job("datacenters = [\"dc1\"]", "count = 3", "resources { memory = 400 }", 0));
    const struct placement_metrics *failure = failure_of(evaluation);
    assert_int_equal(failure->nodes_evaluated, 2);
    assert_int_equal(failure->coalesced_failures, 1);
    assert_int_equal(count_of(&failure->dimension_exhausted, "memory"), 1);
    assert_int_equal(count_of(&failure->class_exhausted, "tiny"), 1);
    assert_int_equal(count_of(&failure->constraint_filtered, "missing drivers"), 1);
    assert_int_equal(map_find(&state_summary(c.state, "default", "web")->groups, "g")->queued, 2);
    AUTO(free_text) char *blocked = text_dup(evaluation->blocked_eval);
    assert_int_equal(state_evaluation(c.state, blocked)->status, EVALUATION_BLOCKED);

    size_t batches = c.batches;
    cluster_restart(&c);
    cluster_settle(&c);
    assert_int_equal(c.batches, batches);

    cluster_add_node(&c, "new", NULL);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0 1:v0 2:v0");
    assert_int_equal(state_evaluation(c.state, blocked)->status, EVALUATION_COMPLETE);
    assert_int_equal(map_find(&state_summary(c.state, "default", "web")->groups, "g")->queued, 0);
}

TEST(freed_room_goes_to_the_highest_priority_once_its_holder_has_ended)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    const char *large = "resources { memory = 900 }";
    cluster_add_node(&c, "a", NULL);
    cluster_submit(&c, named_job("holder", "", "", large));
    cluster_submit(&c, named_job("low", "priority = 10", "", large));
    cluster_submit(&c, named_job("high", "priority = 90", "", large));
    assert_int_equal(cluster_listing(&c, "high")->status, JOB_PENDING);
    stop(&c, "holder");
    assert_string_equal(cluster_layout(&c, "high"), "0:v0w");
    assert_string_equal(cluster_layout(&c, "low"), "");
    cluster_obey(&c);
    assert_string_equal(cluster_layout(&c, "high"), "0:v0");
    assert_string_equal(cluster_layout(&c, "low"), "");
}

TEST(a_static_port_stays_taken_until_its_node_reports_the_end)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    cluster_add_node(&c, "a", NULL);
    cluster_submit(&c, named_job("first", "", STATIC_PORT, ""));
    const char *old_style = "resources {\n network {\n port \"old\" { static = 8080 }\n}\n}";
    const struct evaluation *evaluation = cluster_submit(&c, web_job("", "", old_style, 0));
    assert_int_equal(
        count_of(&failure_of(evaluation)->dimension_exhausted, "network: reserved port collision old=8080"),
        1);

    stop(&c, "first");
    cluster_restart(&c);
    cluster_settle(&c);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0w");
    cluster_report(&c, only_allocation(&c, "first"), CLIENT_COMPLETE, VERDICT_NONE);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0");
    assert_string_equal(allocation_port(cluster_instance(&c, 0), "old")->task, "t");
}

TEST(a_lost_allocations_port_is_not_reused_before_its_node_has_stopped_it)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid node = cluster_add_node(&c, "a", NULL);
    cluster_submit(&c, web_job("", STATIC_PORT, "", 0));
    cluster_obey(&c);
    AUTO(free_text) char *first = text_dup(cluster_instance(&c, 0)->id);
    cluster_lose_node(&c, node.text);
    cluster_settle(&c);
    CLUSTER_DO(&c, (node_revive(&tx, state_node(c.state, node.text)), 0));
    cluster_report(&c, state_allocation(c.state, first), CLIENT_RUNNING, VERDICT_NONE);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0w");
    cluster_report(&c, state_allocation(c.state, first), CLIENT_COMPLETE, VERDICT_NONE);
    assert_string_equal(cluster_layout(&c, "web"), "0:v0");
    assert_int_equal(state_allocation(c.state, first)->client_status, CLIENT_LOST);
}

TEST(dynamic_ports_use_the_whole_range_but_for_reserved_ones)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    cluster_add_node(&c, "a", "\"ReservedResources\":{\"Networks\":{\"ReservedHostPorts\":\"20001-31998\"}}");
    const struct evaluation *evaluation =
        cluster_submit(&c, web_job("", "count = 4\nnetwork {\n port \"p\" {}\n}", "", 0));
    assert_int_equal(
        count_of(&failure_of(evaluation)->dimension_exhausted, "network: dynamic port selection failed"), 1);
    int64_t sum = 0;
    for (int index = 0; index < 3; index++)
        sum += allocation_port(cluster_instance(&c, index), "p")->value;
    assert_int_equal(sum, 20000 + 31999 + 32000);
}

TEST(host_networks_have_their_own_addresses_and_ports)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    cluster_add_node(&c, "a", NULL);
    cluster_submit(&c, named_job("inner", "", STATIC_PORT, ""));
    cluster_submit(
        &c,
        web_job("", "network {\n port \"http\" {\n static = 8080\n host_network = \"public\"\n}\n}", "", 0));
    assert_string_equal(allocation_port(cluster_instance(&c, 0), "http")->host_ip, "192.0.2.1");
    const struct evaluation *evaluation = cluster_submit(
        &c, named_job("tls", "", "network {\n port \"s\" {\n static = 443\n host_network = \"public\"\n}\n}",
                      ""));
    assert_int_equal(
        count_of(&failure_of(evaluation)->dimension_exhausted, "network: reserved port collision s=443"), 1);
    evaluation =
        cluster_submit(&c, named_job("vpn", "", "network {\n port \"p\" { host_network = \"vpn\" }\n}", ""));
    assert_int_equal(
        count_of(&failure_of(evaluation)->constraint_filtered, "missing host network \"vpn\" for port \"p\""),
        1);
}

TEST(cores_are_exclusive_and_memory_max_is_not_reserved)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    cluster_add_node(&c, "a", "\"ReservedResources\":{\"Cpu\":{\"ReservedCpuCores\":[0]}}");
    struct transaction tx = cluster_begin(&c);
    batch_put(&tx.batch, &scheduler_config_table,
              scheduler_config_record(&(struct scheduler_config){.oversubscribes_memory = true}));
    cluster_commit(&c, &tx);
    const struct evaluation *evaluation = cluster_submit(
        &c, web_job("", "count = 4", "resources {\n cores = 1\n memory = 100\n memory_max = 900\n}", 0));
    assert_int_equal(count_of(&failure_of(evaluation)->dimension_exhausted, "cores"), 1);
    for (int index = 0; index < 3; index++) {
        const struct allocated_task *task = map_find(&cluster_instance(&c, index)->resources.tasks, "t");
        assert_int_equal(task->cpu.cores.items[0], index + 1);
        assert_int_equal(task->cpu.shares, 250);
        assert_int_equal(task->memory.max_mb, 900);
    }
}

TEST(every_operator_judges_a_node)
{
    static const struct {
        const char *attribute, *operand, *value;
        bool holds;
    } cases[] = {
        {"${attr.kernel.name}", "=", "linux", true},
        {"${attr.kernel.name}", "is", "darwin", false},
        {"${attr.none}", "=", "", false},
        {"${attr.none}", "!=", "x", true},
        {"${node.unique.name}", "not", "a", false},
        {"${meta.n}", ">", "9", true},
        {"${meta.n}", "<=", "9.5", false},
        {"${attr.kernel.name}", "<", "m", true},
        {"${attr.none}", ">=", "0", false},
        {"${attr.kernel.name}", "regexp", "^li.u", true},
        {"${attr.kernel.name}", "regexp", "(", false},
        {"${meta.v}", "version", "~> 1.2", true},
        {"${meta.v}", "semver", ">= 1.11.0", false},
        {"${meta.set}", "set_contains", "c,a", true},
        {"${meta.set}", "set_contains_all", "a,d", false},
        {"${meta.set}", "set_contains_any", "d, b", true},
        {"${meta.set}", "is_set", "", true},
        {"${meta.none}", "is_not_set", "", true},
        {"linux", "=", "${attr.kernel.name}", true},
        {"${node.pool}", "=", "default", true},
    };
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid id = cluster_add_node(&c, "a",
                                      "\"Attributes\":{\"kernel.name\":\"linux\"},\"Meta\":{\"n\":\"10\","
                                      "\"v\":\"1.10.0\",\"set\":\"a, b,c\"}");
    AUTO(matcher_clear) struct matcher matcher = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (matcher_holds(&matcher, state_node(c.state, id.text), cases[i].attribute, cases[i].operand,
                          cases[i].value) != cases[i].holds)
            fail_msg("%s %s %s", cases[i].attribute, cases[i].operand, cases[i].value);
}

TEST(version_rules_differ_in_how_they_take_pre_releases)
{
    static const struct {
        const char *version, *rule;
        bool loose, semantic;
    } cases[] = {
        {"1.2.3", ">= 1.0, < 1.4", true, true},
        {"v1.2", "1.2.0", true, true},
        {"1.2.3+ent", "= 1.2.3", true, true},
        {"1.3.0-beta1", ">= 0.6.1", false, true},
        {"1.7.0-alpha1", ">= 1.7.0", false, false},
        {"1.7.0-rc.10", "> 1.7.0-rc.9", true, true},
        {"1.7.0-rc", "> 1.7.0-1", true, true},
        {"1.9.0", "~> 1.2", true, false},
        {"2.0.0", "~> 1.2", false, false},
        {"1.3.0", "~> 1.2.3", false, false},
        {"1.2.3", "!= 1.2.3", false, false},
        {"soon", ">= 1", false, false},
        {"1.0", ">= 1,", false, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (version_rule_allows(cases[i].rule, cases[i].version, VERSION_LOOSE) != cases[i].loose ||
            version_rule_allows(cases[i].rule, cases[i].version, VERSION_SEMANTIC) != cases[i].semantic)
            fail_msg("%s against %s", cases[i].version, cases[i].rule);
}

TEST(distinct_hosts_and_distinct_property_limit_neighbours)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid a = cluster_add_node(&c, "a", "\"Meta\":{\"rack\":\"1\"}"),
                b = cluster_add_node(&c, "b", "\"Meta\":{\"rack\":\"1\"}");
    cluster_add_node(&c, "c", NULL);
    const struct evaluation *evaluation =
        cluster_submit(&c, web_job("constraint {\n distinct_property = \"${meta.rack}\"\n value = \"3\"\n}",
                                   "count = 4", "", 0));
    assert_int_equal(live_on(&c, a) + live_on(&c, b), 3);
    assert_int_equal(count_of(&failure_of(evaluation)->constraint_filtered,
                              "distinct_property: ${meta.rack}=1 used by 3 allocs"),
                     2);
    assert_int_equal(
        count_of(&failure_of(evaluation)->constraint_filtered, "missing property \"${meta.rack}\""), 1);

    evaluation =
        cluster_submit(&c, named_job("apart", "", "count = 4\nconstraint { distinct_hosts = true }", ""));
    assert_string_equal(cluster_layout(&c, "apart"), "0:v0 1:v0 2:v0");
    assert_int_equal(count_of(&failure_of(evaluation)->constraint_filtered, "distinct_hosts"), 3);
}

TEST(datacenters_take_wildcards_and_pools_keep_jobs_apart)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    struct uuid east = cluster_add_node(&c, "a", "\"Datacenter\":\"us-east-1\"");
    struct uuid gpu = cluster_add_node(&c, "b", "\"Datacenter\":\"us-west-1\",\"NodePool\":\"gpu\"");
    struct uuid europe = cluster_add_node(&c, "c", "\"Datacenter\":\"eu-1\"");
    cluster_submit(&c, named_job("us", "type = \"system\"\ndatacenters = [\"us-*-1\"]", "", ""));
    assert_true(live_on(&c, east) == 1 && live_on(&c, gpu) == 0 && live_on(&c, europe) == 0);
    cluster_submit(&c, named_job("gpu", "type = \"system\"\nnode_pool = \"gpu\"", "", ""));
    cluster_submit(&c, named_job("all", "type = \"system\"\nnode_pool = \"all\"", "", ""));
    assert_true(live_on(&c, east) == 2 && live_on(&c, gpu) == 2 && live_on(&c, europe) == 1);
}

TEST(an_affinity_finds_the_one_node_of_many)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    for (int i = 0; i < 300; i++)
        cluster_add_node(&c, "plain", NULL);
    struct uuid fast = cluster_add_node(&c, "fast", "\"Meta\":{\"disk\":\"ssd\"}");
    cluster_submit(&c, web_job("affinity {\n attribute = \"${meta.disk}\"\n value = \"ssd\"\n}", "", "", 0));
    assert_int_equal(live_on(&c, fast), 1);
    cluster_submit(
        &c, named_job("away", "affinity {\n attribute = \"${meta.disk}\"\n value = \"ssd\"\n weight = -50\n}",
                      "", ""));
    assert_int_equal(live_on(&c, fast), 1);
}

TEST(spread_follows_its_targets_or_else_is_even)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    const char *small = "resources {\n cpu = 10\n memory = 10\n}";
    for (int i = 0; i < 5; i++)
        cluster_add_node(&c, "one", NULL);
    struct uuid two = cluster_add_node(&c, "two", "\"Datacenter\":\"dc2\"");
    cluster_submit(&c, web_job("spread { attribute = \"${node.datacenter}\" }", "count = 10", small, 0));
    assert_int_equal(live_on(&c, two), 5);
    cluster_submit(
        &c, named_job("skewed",
                      "spread {\n attribute = \"${node.datacenter}\"\n target \"dc1\" { percent = 80 }\n}",
                      "count = 10", small));
    assert_int_equal(live_on(&c, two), 5 + 2);
}

TEST(a_large_job_goes_in_batches_that_each_survive_a_restart)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    for (int i = 0; i < 25; i++)
        cluster_add_node(&c, "n", NULL);
    AUTO(unref_record)
    struct job *job = web_job("", "count = 2500\nnetwork {\n port \"p\" {}\n}",
                              "resources {\n cpu = 1\n memory = 10\n}", 0);
    assert_int_equal(CLUSTER_TRY(&c, job_register(&tx, &(struct job_registration){job}, &outcome, NULL)), 0);
    cluster_step(&c);
    assert_in_range(state_count(c.state, &allocations_table), 1, 2499);
    cluster_restart(&c);
    cluster_settle(&c);

    AUTO(dict_clear) struct dict names = {0};
    cursor_each (allocation, struct allocation, state_all(c.state, &allocations_table))
        assert_null(dict_put(&names, allocation->name, &c));
    assert_int_equal(names.len, 2500);
    assert_int_equal(deployment_group(cluster_deployment(&c), "g")->placed, 2500);
    stop(&c, "web");
    assert_string_equal(cluster_layout(&c, "web"), "");
}

static void start_crowd(struct cluster *cluster, int count, int tag)
{
    AUTO(free_text) char *group = text_format("count = %d\nservice {\n name = \"s%d\"\n}", count, tag);
    AUTO(unref_record) struct job *job = web_job("", group, "resources {\n cpu = 1\n memory = 10\n}", 0);
    assert_int_equal(CLUSTER_TRY(cluster, job_register(&tx, &(struct job_registration){job}, &outcome, NULL)),
                     0);
    cluster_step(cluster);
}

static void assert_crowd(const struct cluster *cluster, size_t count)
{
    AUTO(dict_clear) struct dict names = {0};
    cursor_each (allocation, struct allocation, state_all(cluster->state, &allocations_table)) {
        if (allocation_is_terminal(allocation))
            continue;
        assert_null(dict_put(&names, allocation->name, &names));
        assert_in_range(allocation_index(allocation), 0, count - 1);
        assert_int_equal(allocation->job_index, cluster_listing(cluster, "web")->job_index);
    }
    assert_int_equal(names.len, count);
}

TEST(a_large_job_is_decided_once_unless_it_changes_meanwhile)
{
    AUTO(cluster_clear) struct cluster c = cluster_new(1);
    for (int i = 0; i < 40; i++)
        cluster_add_node(&c, "n", NULL);
    const struct backlog *backlog = &c.scheduler.backlog;
    start_crowd(&c, 9000, 0);
    assert_int_equal(state_count(c.state, &allocations_table) + backlog->chores.len, 9000);
    cluster_step(&c);
    assert_true(backlog->done > 0);

    start_crowd(&c, 4100, 1);
    cluster_settle(&c);
    assert_crowd(&c, 4000);
    assert_int_equal(map_find(&state_summary(c.state, "default", "web")->groups, "g")->queued, 100);
    start_crowd(&c, 1000, 2);
    assert_in_range(backlog->chores.len, 3000, 3999);
    cluster_settle(&c);
    assert_crowd(&c, 1000);
    assert_null(backlog->evaluation);
}
