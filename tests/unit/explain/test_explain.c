/* Accounts from records alone. The cluster's clock starts at 22:13:20 UTC. */
#include "explain/explain.h"
#include "scheduler/children.h"
#include "scheduler/collect.h"
#include "scheduler/drain.h"
#include "unit/scheduler/cluster.h"

#include <string.h>

/* A running allocation of "web", and what its node has to say. */
struct scene {
    struct cluster cluster;
    struct allocation_report report;
    struct account account;
    uint64_t sequence;
};

static void scene_clear(struct scene *scene)
{
    account_release(&scene->account);
    type_clear(&type_allocation_report, &scene->report);
    cluster_clear(&scene->cluster);
}

static void scene_open_with(struct scene *scene, const char *group)
{
    *scene = (struct scene){cluster_new(1)};
    cluster_add_node(&scene->cluster, "n1", NULL);
    cluster_submit(&scene->cluster, web_job("", group, "", 0));
    scene->report.id = text_dup(cluster_instance(&scene->cluster, 0)->id);
    scene->report.client_status = CLIENT_RUNNING;
    *vec_add(&scene->report.journals) =
        (struct journal){.service_id = text_dup("id"), .service = text_dup("web"), .registry = PLACE_CONSUL};
}

static void scene_open(struct scene *scene)
{
    scene_open_with(scene, "update { max_parallel = 0 }");
}

static void event(struct scene *scene, int after_seconds, const char *type, const char *message)
{
    scene->cluster.now += after_seconds * SECOND;
    struct task_state *state = map_put(&scene->report.task_states, "t");
    task_state_add_event(state, type, scene->cluster.now, message);
    state->state = text_equal(type, "Started") ? TASK_RUNNING : TASK_PENDING;
    state->started_at = text_equal(type, "Started") ? scene->cluster.now : state->started_at;
    state->restarts += text_equal(type, "Restarting");
}

static void record(struct scene *scene, int after_seconds, struct reason reason)
{
    reason.time = scene->cluster.now += after_seconds * SECOND;
    reason.sequence = ++scene->sequence;
    if (reason_is_about_check(&reason)) {
        reason.check = text_dup("director");
        reason.check_id = text_dup("id:tcp");
    }
    journal_add(scene->report.journals.items, &reason);
}

static void start(struct scene *scene)
{
    event(scene, 1, "Started", "Task started by client");
    struct watch_terms terms = {scene->cluster.now, 30 * SECOND, 10 * SECOND, 2};
    record(scene, 0, (struct reason){.kind = REASON_CHECK_BEGAN, .watch = mem_dup(&terms, sizeof terms)});
    record(scene, 0, (struct reason){.kind = REASON_REGISTERED, .entry = NEW(struct entry_sketch)});
}

static void deliver(struct scene *scene)
{
    const char *node = state_allocation(scene->cluster.state, scene->report.id)->node_id;
    CLUSTER_DO(&scene->cluster,
               (node_report_reasons(&tx, node, &scene->report), node_report(&tx, node, &scene->report), 0));
}

static const char *finding_in(const struct account *account, const char *code)
{
    vec_each (finding, &account->findings)
        if (text_equal(finding->code, code))
            return finding->text;
    return "";
}

static const char *told(struct scene *scene, const char *code)
{
    account_release(&scene->account);
    struct inquiry inquiry = {scene->cluster.state, scene->cluster.now, 3600, true};
    explain_allocation(&inquiry, state_allocation(scene->cluster.state, scene->report.id), &scene->account);
    return finding_in(&scene->account, code);
}

static void restart_by_check(struct scene *scene, bool had_passed)
{
    const struct task_state *state = map_find(&scene->report.task_states, "t");
    struct watch_terms terms = {state->started_at,  30 * SECOND, 10 * SECOND, 2,
                                scene->cluster.now, had_passed};
    record(scene, 40,
           (struct reason){.kind = REASON_CHECK_RESTART,
                           .text = text_dup("dial tcp 127.0.0.1:80: connect: connection refused"),
                           .watch = mem_dup(&terms, sizeof terms)});
    event(scene, 0, "Restart Signaled", "healthcheck: check \"director\" unhealthy");
    record(scene, 0,
           (struct reason){.kind = REASON_WITHDRAWN, .text = text_dup("its task is about to be stopped")});
    event(scene, 0, "Terminated", "Exit Code: 0");
    event(scene, 0, "Restarting", "Task restarting in 1s");
}

TEST(a_restart_names_its_check_and_grace_and_a_later_run_measures_the_start_up)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    restart_by_check(&scene, false);
    deliver(&scene);
    assert_string_equal(
        told(&scene, "restarted"),
        "Task \"t\" was restarted at 23:14:01 because check \"director\" failed twice (connection "
        "refused) after its 30s grace, which ran from 23:13:21 to 23:13:51.");
    assert_int_equal(scene.account.severity, CONCERN_PROBLEM);
    assert_null(scene.account.advice.items[0].suggested);

    start(&scene);
    record(&scene, 38,
           (struct reason){.kind = REASON_CHECK_RESULT, .status = HEALTH_PASSING, .startup = 38 * SECOND});
    deliver(&scene);
    assert_string_equal(told(&scene, "all-well"), "Nothing is wrong now.");
    assert_int_equal(scene.account.advice.len, 1);
    assert_string_equal(scene.account.advice.items[0].suggested, "1m0s");

    scene.cluster.now += 24 * HOUR;
    assert_non_null(strstr(told(&scene, "restarted"), "at 23:14:01 on 2023-11-14 because"));
}

TEST(a_check_that_had_passed_is_not_blamed_on_the_grace)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    record(&scene, 2,
           (struct reason){.kind = REASON_CHECK_RESULT, .status = HEALTH_PASSING, .startup = 2 * SECOND});
    record(&scene, 100, (struct reason){.kind = REASON_CHECK_RESULT, .status = HEALTH_CRITICAL});
    restart_by_check(&scene, true);
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "restarted"),
                           "which had been passing, failed twice (connection refused) from 23:15:03 on."));
    assert_int_equal(scene.account.advice.len, 0);
}

TEST(a_failing_check_is_starting_within_its_grace_and_a_problem_after_it)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    record(&scene, 1,
           (struct reason){.kind = REASON_CHECK_RESULT,
                           .text = text_dup("HTTP GET http://a/: 404 Not Found Output: x")});
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "starting"), "(HTTP 404 Not Found)"));
    assert_string_equal(told(&scene, "all-well"), "");

    scene.cluster.now += 30 * SECOND;
    assert_string_equal(
        told(&scene, "no-traffic"),
        "Service \"web\" gets no traffic: check \"director\" has been critical since 23:13:22 "
        "(HTTP 404 Not Found), and has not passed in this run.");
    assert_string_equal(scene.account.advice.items[0].setting, "check.path");
}

TEST(flapping_is_counted_across_what_was_trimmed_and_a_repeated_report_adds_nothing)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    for (int i = 0; i <= 100; i++)
        record(
            &scene, 1,
            (struct reason){.kind = REASON_CHECK_RESULT, .status = i % 2 ? HEALTH_CRITICAL : HEALTH_PASSING});
    deliver(&scene);
    deliver(&scene);
    cluster_restart(&scene.cluster);
    assert_non_null(strstr(told(&scene, "flapping"), "it has changed 100 times, most recently at 23:15:02"));
    assert_non_null(strstr(scene.account.trimmed.items[0], "81 are gone"));
    size_t unknown = 0;
    vec_each (span, &scene.account.spans)
        unknown += text_equal(span->state, "trimmed");
    assert_int_equal(unknown, 1);
}

TEST(lack_of_memory_names_the_limit)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    event(&scene, 5, "Terminated", "Exit Code: 137, Signal: 9, Exit Message: \"OOM Killed\"");
    event(&scene, 0, "Restarting", "Task restarting in 15s");
    deliver(&scene);
    assert_string_equal(told(&scene, "restarted"),
                        "Task \"t\" is waiting to be restarted, because at 23:13:26 it was killed for using "
                        "more than its 100 MB of memory.");
    assert_string_equal(scene.account.advice.items[0].setting, "resources.memory");
}

TEST(only_its_own_node_adds_to_a_journal_and_it_goes_with_its_allocation)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    CLUSTER_DO(&scene.cluster, (node_report_reasons(&tx, "another", &scene.report), 0));
    assert_int_equal(state_count(scene.cluster.state, &journals_table), 0);
    deliver(&scene);
    assert_int_equal(state_count(scene.cluster.state, &journals_table), 1);

    CLUSTER_DO(&scene.cluster, job_deregister(&tx, &(struct job_removal){"default", "web"}, &outcome, NULL));
    cluster_obey(&scene.cluster);
    assert_string_equal(told(&scene, "stopped"), "It was stopped at 23:13:21, because the job was stopped.");
    account_release(&scene.account);
    struct collection collection = {0};
    for (bool is_done = false; !is_done;)
        CLUSTER_DO(&scene.cluster, (is_done = collection_step(&collection, &tx), 0));
    collection_clear(&collection);
    assert_int_equal(state_count(scene.cluster.state, &journals_table), 0);
}

TEST(a_large_job_gets_a_short_answer_that_says_what_it_leaves_out)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    cluster_add_node(&cluster, "n1", NULL);
    cluster_submit(&cluster, web_job("", "count = 120\nephemeral_disk { size = 110 }",
                                     "resources {\ncpu = 1\nmemory = 10\n}", 0));
    assert_int_equal(state_count(cluster.state, &journals_table), 0);
    int64_t placed = (int64_t)state_count(cluster.state, &allocations_table);
    assert_true(placed > 8 && placed < 120);

    AUTO(account_release) struct account account = {0};
    explain_job(&(struct inquiry){cluster.state, cluster.now}, cluster_listing(&cluster, "web"), &account);
    assert_int_equal(account.findings.len, 4);
    assert_string_equal(account.findings.items[0].code, "deployment-stuck");
    assert_int_equal(strtol(account.findings.items[1].text, NULL, 10), 120 - placed);
    assert_non_null(strstr(account.findings.items[1].text, "22:13:20 UTC"));
    assert_non_null(strstr(account.findings.items[2].text, "Much the same goes for 7 more allocations."));
    assert_int_equal(account.trimmed.len, 2);
}

TEST(a_refusal_still_holds_when_an_outage_is_over)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    event(&scene, 1, "Started", "Task started by client");
    record(&scene, 0, (struct reason){.kind = REASON_REFUSED, .text = text_dup("status 500: no")});
    record(&scene, 1, (struct reason){.kind = REASON_OUTAGE, .text = text_dup("connection refused")});
    deliver(&scene);
    assert_non_null(
        strstr(told(&scene, "outage"), "unable to use Consul since 23:13:22 (connection refused)"));
    record(&scene, 1, (struct reason){.kind = REASON_RECOVERED});
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "refused"), "at 23:13:21 Consul refused the write (status 500: no)"));
}

TEST(a_pull_that_lasts_or_fails_is_why_a_task_has_not_started)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    scene.report.client_status = CLIENT_PENDING;
    event(&scene, 1, "Driver", "Downloading image");
    event(&scene, 120, "Driver", "Docker image pull progress: Pulled 1/2 (1.0 MiB/9.0 MiB) layers");
    deliver(&scene);
    assert_string_equal(told(&scene, "not-started"),
                        "Task \"t\" has not started: since 23:13:21, its image has been downloading.");

    event(&scene, 1, "Driver Failure", "Failed to pull `web:1`: not found");
    event(&scene, 0, "Restarting", "Task restarting in 15s");
    deliver(&scene);
    assert_string_equal(
        told(&scene, "not-started"),
        "Task \"t\" has not started. Its latest attempt failed at 23:15:22 because its driver could not "
        "start it: Failed to pull `web:1`: not found.");
    assert_string_equal(scene.account.advice.items[0].setting, "config.image");
}

static const char *first_finding(const struct cluster *cluster, const char *node, struct account *account)
{
    account_release(account);
    struct inquiry inquiry = {cluster->state, cluster->now, 0, true, .may_see_nodes = true};
    if (node)
        explain_node(&inquiry, state_node(cluster->state, node), account);
    else
        explain_job(&inquiry, cluster_listing(cluster, "web"), account);
    return account->findings.items[0].text;
}

TEST(a_pause_and_a_drain_are_told_with_their_times)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    struct uuid node = cluster_add_node(&cluster, "n1", NULL);
    cluster_submit(&cluster, web_job("", "count = 2", "", 0));
    cluster_wait(&cluster, 5 * SECOND);
    CLUSTER_DO(&cluster, deployment_pause(&tx, cluster_deployment(&cluster)->id, true, &outcome, NULL));
    cluster_wait(&cluster, 5 * SECOND);
    cluster_report(&cluster, cluster_instance(&cluster, 0), CLIENT_RUNNING, VERDICT_HEALTHY);
    assert_non_null(strstr(first_finding(&cluster, NULL, &account),
                           "was paused at 22:13:25, with 1 of 2 allocations of group \"g\" healthy"));

    struct drain_spec spec = {.deadline = HOUR};
    CLUSTER_DO(&cluster, node_set_drain(&tx, node.text, &(struct drain_order){.spec = &spec}, NULL));
    const char *text = first_finding(&cluster, node.text, &account);
    assert_non_null(strstr(text, "has been draining since 22:13:30"));
    assert_non_null(strstr(text, "are stopped at 23:13:30"));
}

TEST(a_job_names_the_prestart_task_that_holds_up_a_running_allocation)
{
    AUTO(scene_clear) struct scene scene;
    scene_open_with(&scene, "update { max_parallel = 0 }\ntask \"init\" {\ndriver = \"raw_exec\"\n"
                            "config { command = \"x\" }\nlifecycle { hook = \"prestart\" }\n}");
    event(&scene, 1, "Received", "Task received by client");
    map_put(&scene.report.task_states, "init")->state = TASK_RUNNING;
    deliver(&scene);
    assert_non_null(
        strstr(first_finding(&scene.cluster, NULL, &scene.account), "waiting for prestart task \"init\""));
}

TEST(a_missing_artifact_and_then_a_missing_key_are_both_told)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    event(&scene, 1, "Failed Artifact Download",
          "failed to download artifact http://a/b: bad response code: 404");
    event(&scene, 0, "Restarting", "Task restarting in 15s");
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "not-started"), "http://a/b: bad response code: 404"));
    assert_non_null(strstr(scene.account.advice.items[0].text, "its server has no such file"));

    event(&scene, 15, "Started", "Task started by client");
    event(&scene, 0, "Terminated", "Exit Code: 3");
    event(&scene, 0, "Restarting", "Task restarting in 15s");
    event(&scene, 15, "Template", "Missing: kv.block(absent)");
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "restarted"), "it exited with code 3 as soon as it started."));
    assert_string_equal(told(&scene, "not-started"),
                        "Task \"t\" has not started again: since 23:13:51, a template has been waiting "
                        "(Missing: kv.block(absent)).");
}

static void crash(struct cluster *cluster, const struct allocation *allocation, const char *exit)
{
    struct allocation_report report = {.id = text_dup(allocation->id), .client_status = CLIENT_PENDING};
    struct task_state *state =
        map_put(&report.task_states, allocation->job->groups.items[0].tasks.items[0].name);
    task_state_add_event(state, "Terminated", cluster->now, exit);
    task_state_add_event(state, "Restarting", cluster->now, "Task restarting in 15s");
    state->started_at = cluster->now;
    state->restarts = 1;
    CLUSTER_DO(cluster, (node_report(&tx, allocation->node_id, &report), 0));
    type_clear(&type_allocation_report, &report);
}

TEST(only_like_crashes_of_one_job_are_told_as_one_and_their_command_can_be_pasted)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    struct uuid node = cluster_add_node(&cluster, "n1", NULL);
    static const char text[] =
        "job \"%s\" {\ngroup \"g\" {\ncount = %d\ntask \"t; x\" {\ndriver = \"raw_exec\"\n"
        "config { command = \"x\" }\nresources { memory = 10 }\n}\n}\n}";
    cluster_submit(&cluster, job_from(text, "web", 3));
    cluster_submit(&cluster, job_from(text, "other", 1));
    for (int at = 0; at < 3; at++)
        crash(&cluster, cluster_instance(&cluster, at), at < 2 ? "Exit Code: 1" : "Exit Code: 2");
    struct cursor others = state_job_allocations(cluster.state, "default", "other");
    crash(&cluster, cursor_next(&others), "Exit Code: 1");

    first_finding(&cluster, node.text, &account);
    size_t crashes = 0, merged = 0, of_other = 0;
    vec_each (finding, &account.findings) {
        crashes += text_equal(finding->code, "restarted") && text_ends_with(finding->text, " 't; x'");
        merged += strstr(finding->text, "Much the same") != NULL;
        of_other += strstr(finding->text, "(job \"other\")") != NULL;
    }
    assert_int_equal(crashes, 3);
    assert_int_equal(merged, 1);
    assert_int_equal(of_other, 1);
}

TEST(a_constraint_is_not_blamed_when_its_node_is_drained_or_down)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    cluster_add_node(&cluster, "n1", NULL);
    struct uuid node = cluster_add_node(&cluster, "n2", "\"NodeClass\": \"big\"");
    cluster_submit(&cluster, web_job("constraint {\nattribute = \"${node.class}\"\nvalue = \"big\"\n}",
                                     "update { max_parallel = 0 }", "", 0));
    cluster_obey(&cluster);
    CLUSTER_DO(&cluster,
               node_set_drain(&tx, node.text, &(struct drain_order){.spec = &(struct drain_spec){-1}}, NULL));
    cluster_obey(&cluster);
    assert_non_null(strstr(first_finding(&cluster, NULL, &account), "cannot be placed"));
    assert_int_equal(account.advice.len, 1);
    assert_non_null(strstr(account.advice.items[0].text,
                           "Node \"n2\" meets the constraints of group \"g\", but is marked ineligible. To "
                           "change that: muster node eligibility -enable"));
    size_t drained = 0;
    vec_each (moment, &account.timeline)
        drained += text_equal(moment->text, "Told to stop, because its node was being drained");
    assert_int_equal(drained, 1);

    cluster_lose_node(&cluster, node.text);
    first_finding(&cluster, NULL, &account);
    assert_int_equal(account.advice.len, 1);
    assert_non_null(strstr(account.advice.items[0].text, "but is down"));
}

TEST(a_lack_of_ports_or_volumes_names_its_setting)
{
    static const char *const cases[][2] = {
        {"count = 2\nnetwork {\nport \"http\" { static = 80 }\n}", "port.static"},
        {"volume \"d\" {\ntype = \"host\"\nsource = \"data\"\n}", "client.host_volume"},
        {"network {\nport \"http\" { host_network = \"lan\" }\n}", "client.host_network"},
    };
    for (size_t at = 0; at < ARRAY_LEN(cases); at++) {
        AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
        AUTO(account_release) struct account account = {0};
        cluster_add_node(&cluster, "n1", NULL);
        cluster_submit(&cluster, web_job("", cases[at][0], "", 0));
        first_finding(&cluster, NULL, &account);
        assert_int_equal(account.advice.len, 1);
        assert_string_equal(account.advice.items[0].setting, cases[at][1]);
    }
}

TEST(a_system_job_is_well_though_its_constraint_leaves_nodes_out)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    cluster_add_node(&cluster, "n1", NULL);
    cluster_add_node(&cluster, "n2", "\"NodeClass\": \"big\"");
    cluster_submit(
        &cluster,
        web_job("type = \"system\"\nconstraint {\nattribute = \"${node.class}\"\nvalue = \"big\"\n}", "", "",
                0));
    cluster_obey(&cluster);
    assert_string_equal(first_finding(&cluster, NULL, &account), "Nothing is wrong.");
}

TEST(a_periodic_job_tells_how_its_latest_launch_went)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    cluster_add_node(&cluster, "n1", NULL);
    cluster_submit(&cluster, web_job("type = \"batch\"\nperiodic { cron = \"@daily\" }",
                                     "reschedule {\nattempts = 0\nunlimited = false\n}", "", 0));
    assert_non_null(strstr(first_finding(&cluster, NULL, &account), "No launch is on record."));

    CLUSTER_DO(&cluster, periodic_force(&tx, cluster_listing(&cluster, "web"), &outcome, NULL));
    struct cursor launched = state_all(cluster.state, &allocations_table);
    cluster_report(&cluster, cursor_next(&launched), CLIENT_FAILED, VERDICT_NONE);
    account_release(&account);
    explain_job(&(struct inquiry){cluster.state, cluster.now, 0, true, .next_launch = cluster.now + HOUR},
                cluster_listing(&cluster, "web"), &account);
    assert_string_equal(
        account.findings.items[0].text,
        "The latest launch, at 22:13:20, has failed. For its story: muster why job web/periodic-1700000000");
    assert_string_equal(finding_in(&account, "parent"),
                        "Job \"web\" runs nothing itself: it launches a job on a schedule, next at 23:13:20. "
                        "Launches on record: 0 pending, 0 running and 1 ended.");
}

TEST(a_job_that_runs_nothing_by_choice_says_so_first)
{
    AUTO(cluster_clear) struct cluster cluster = cluster_new(1);
    AUTO(account_release) struct account account = {0};
    cluster_add_node(&cluster, "n1", NULL);
    cluster_submit(&cluster, web_job("", "count = 0\nupdate { max_parallel = 0 }", "", 0));
    assert_string_equal(first_finding(&cluster, NULL, &account),
                        "Job \"web\" runs nothing, because every group's count is 0.");
    cluster_submit(&cluster, web_job("", "update { max_parallel = 0 }", "", 0));
    cluster_obey(&cluster);
    CLUSTER_DO(&cluster, job_deregister(&tx, &(struct job_removal){"default", "web"}, &outcome, NULL));
    assert_string_equal(first_finding(&cluster, NULL, &account),
                        "Job \"web\" was stopped at 22:13:20, and has 1 allocation still to end.");
}

TEST(an_allocation_past_its_healthy_deadline_names_it)
{
    AUTO(scene_clear) struct scene scene;
    scene_open_with(&scene, "update { healthy_deadline = \"1m\" }");
    start(&scene);
    scene.report.deployment_id = text_dup(cluster_deployment(&scene.cluster)->id);
    scene.report.verdict = VERDICT_UNHEALTHY;
    scene.report.verdict_reason = text_dup("Not healthy by healthy_deadline of 1m0s");
    deliver(&scene);
    assert_non_null(strstr(told(&scene, "unhealthy"), "Not healthy by healthy_deadline of 1m0s"));
    assert_string_equal(scene.account.advice.items[0].setting, "update.healthy_deadline");
}

TEST(consul_may_still_serve_an_instance_that_was_lost_with_its_node)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    start(&scene);
    deliver(&scene);
    AUTO(free_text) char *node = text_dup(state_allocation(scene.cluster.state, scene.report.id)->node_id);
    cluster_lose_node(&scene.cluster, node);
    assert_true(explain_service(&(struct inquiry){scene.cluster.state, scene.cluster.now}, "default", "web",
                                &scene.account));
    const char *text = finding_in(&scene.account, "no-instances");
    assert_non_null(
        strstr(text, "One was lost with node \"n1\" at 22:13:21 UTC: Consul still sends it traffic if"));
    assert_null(strstr(text, "gets no traffic"));
}

TEST(a_restarted_task_has_no_hole_in_its_lane)
{
    AUTO(scene_clear) struct scene scene;
    scene_open(&scene);
    event(&scene, 1, "Started", "Task started by client");
    event(&scene, 5, "Terminated", "Exit Code: 1");
    event(&scene, 3, "Restarting", "Task restarting in 15s");
    event(&scene, 15, "Started", "Task started by client");
    deliver(&scene);
    told(&scene, "restarted");
    const struct stretch *spans = scene.account.spans.items;
    assert_int_equal(scene.account.spans.len, 4);
    assert_string_equal(spans[1].state, "stopping");
    for (size_t at = 1; at < scene.account.spans.len; at++)
        assert_int_equal(spans[at].start, spans[at - 1].end);
}
