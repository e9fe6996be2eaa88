#include "lifecycle/check_restart.h"
#include "unit/unit.h"

#define START (100 * SECOND)

struct probed {
    struct health_definition definition;
    struct check_machine check;
    struct random random;
    nanos now;
};

static struct probed begun(struct health_definition definition, enum health_status initial)
{
    struct probed probed = {definition, .check.state.status = initial, .now = START};
    check_begin(&probed.check, &definition, START);
    return probed;
}

/* Waits for the next probe, and returns whether it counted. */
static bool probe(struct probed *probed, enum health_status result)
{
    probed->now = probed->check.due;
    return check_record(&probed->check, &probed->definition, result, probed->now, probed->now,
                        &probed->random);
}

TEST(probes_are_eager_for_five_seconds_and_then_slow_to_the_interval)
{
    struct probed probed = begun((struct health_definition){.interval = 10 * SECOND}, HEALTH_CRITICAL);
    for (nanos ms = 0; ms <= 5000; ms += 200) {
        assert_false(probe(&probed, HEALTH_CRITICAL));
        assert_int_equal(probed.now, START + ms * MILLISECOND);
    }
    static const nanos later[] = {5400, 6200, 7800, 10000, 16400, 20000, 30000, 40000};
    for (size_t i = 0; i < ARRAY_LEN(later); i++) {
        assert_int_equal(probe(&probed, HEALTH_CRITICAL), later[i] % 10000 == 0);
        assert_int_equal(probed.now, START + later[i] * MILLISECOND);
    }
}

TEST(checks_that_pass_together_spread_out_and_keep_their_interval)
{
    nanos first = NANOS_NEVER, last = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct probed probed = begun((struct health_definition){.interval = 10 * SECOND}, HEALTH_CRITICAL);
        probed.random.state[0] = seed;
        probe(&probed, HEALTH_PASSING);
        assert_int_equal(probed.check.state.status, HEALTH_PASSING);
        nanos second = probed.check.due;
        first = MIN(first, second);
        last = MAX(last, second);
        probe(&probed, HEALTH_PASSING);
        assert_int_equal(probed.check.due, second + 10 * SECOND);
    }
    assert_true(last <= START + 10 * SECOND && last - first > 4 * SECOND);
}

TEST(thresholds_need_results_in_a_row)
{
    struct probed probed = begun((struct health_definition){.interval = SECOND,
                                                            .success_before_passing = 2,
                                                            .failures_before_critical = 3},
                                 HEALTH_CRITICAL);
    const char *results = "pcppccpcccwp", *statuses = "cccppppppccp";
    for (size_t i = 0; results[i]; i++) {
        probe(&probed, results[i] == 'p'   ? HEALTH_PASSING
                       : results[i] == 'w' ? HEALTH_WARNING
                                           : HEALTH_CRITICAL);
        assert_int_equal(enum_name(&type_health_status, (int)probed.check.state.status)[0], statuses[i]);
    }
}

TEST(an_initial_status_is_no_evidence_and_extra_probes_do_not_end_it)
{
    struct probed probed = begun((struct health_definition){.interval = 2 * SECOND}, HEALTH_PASSING);
    while (probed.check.due < START + 2 * SECOND) {
        probe(&probed, HEALTH_CRITICAL);
        assert_int_equal(probed.check.state.status, HEALTH_PASSING);
        assert_false(check_is_acceptable(&probed.check.state, &(struct check_role){0}));
    }
    probe(&probed, HEALTH_CRITICAL);
    assert_int_equal(probed.check.state.status, HEALTH_CRITICAL);
}

TEST(on_update_decides_what_holds_a_deployment_up)
{
    struct check_state warning = {HEALTH_WARNING, .is_evidence = true}, critical = {.is_evidence = true};
    assert_false(check_is_acceptable(&warning, &(struct check_role){ON_UPDATE_REQUIRE_HEALTHY}));
    assert_true(check_is_acceptable(&warning, &(struct check_role){ON_UPDATE_IGNORE_WARNINGS}));
    assert_false(check_is_acceptable(&critical, &(struct check_role){ON_UPDATE_IGNORE_WARNINGS}));
    assert_true(check_is_acceptable(&critical, &(struct check_role){ON_UPDATE_IGNORE}));
}

TEST(what_consul_lists_is_evidence_only_once_it_is_about_this_run)
{
    struct health_definition definition = {.interval = 5 * SECOND, .timeout = SECOND};
    struct health_check passing = {.status = HEALTH_PASSING, .output = "200 OK"};
    struct check_machine check = {.state.status = HEALTH_PASSING};
    check_begin_observed(&check, &definition, START, true);
    check_observe(&check, &passing, START + 5 * SECOND);
    assert_false(check.state.is_evidence);
    check_observe(&check, &passing, START + 6 * SECOND);
    assert_true(check.state.is_evidence);

    check_observe(&check, &(struct health_check){.status = HEALTH_CRITICAL}, START + 7 * SECOND);
    assert_false(check.state.is_evidence); /* Consul has restarted. */
}

TEST(a_pass_is_a_recovery_only_after_consul_has_listed_a_failure)
{
    struct health_definition definition = {.interval = 5 * SECOND, .timeout = SECOND};
    struct health_check passing = {.status = HEALTH_PASSING, .output = "200 OK"};
    struct check_machine check = {.state.status = HEALTH_CRITICAL};
    check_begin_observed(&check, &definition, START, true);
    check_observe(&check, &passing, START + SECOND);
    assert_false(check.state.is_evidence);
    check_observe(&check, &(struct health_check){.output = "refused"}, START + 2 * SECOND);
    check_observe(&check, &passing, START + 3 * SECOND);
    assert_true(check.state.is_evidence);
}

struct watched {
    struct check_role role;
    struct restart_watch watch;
    bool is_consuls;
};

static struct watched watched(int64_t limit)
{
    return (struct watched){
        {.run = START, .run_is_whole = true, .restart_limit = limit, .restart_grace = 30 * SECOND}};
}

/* With an interval of 10 s, and a time in seconds since the start. */
static enum restart_action reading(struct watched *watched, enum health_status status, nanos seconds)
{
    struct health_definition definition = {.interval = 10 * SECOND, .timeout = SECOND};
    struct check_machine check = {{status, .is_evidence = true}, status};
    nanos now = START + seconds * SECOND;
    return restart_watch_step(&watched->watch, &(struct restart_reading){&watched->role, &definition, &check,
                                                                         watched->is_consuls, now, now});
}

TEST(a_restart_is_counted_from_the_end_of_grace_and_comes_once)
{
    struct watched task = watched(3);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 1), RESTART_NOTHING);
    assert_int_equal(restart_watch_deadline(&task.watch, &task.role, 10 * SECOND), START + 50 * SECOND);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 49), RESTART_NOTHING);
    assert_int_equal(reading(&task, HEALTH_WARNING, 50), RESTART_NOW);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 60), RESTART_NOTHING);
}

TEST(a_break_starts_the_count_anew)
{
    struct watched task = watched(2);
    task.role.restart_ignores_warnings = true;
    reading(&task, HEALTH_CRITICAL, 100);
    reading(&task, HEALTH_WARNING, 105);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 110), RESTART_NOTHING);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 120), RESTART_NOW);
}

TEST(nothing_restarts_without_a_limit_or_while_a_task_has_yet_to_start)
{
    struct watched unlimited = watched(0), pulling = watched(1);
    pulling.role.run_is_whole = false;
    assert_int_equal(reading(&unlimited, HEALTH_CRITICAL, 1000), RESTART_NOTHING);
    assert_int_equal(reading(&pulling, HEALTH_CRITICAL, 1000), RESTART_NOTHING);
}

TEST(a_failure_that_consul_saw_inside_the_grace_needs_a_second_opinion)
{
    struct watched task = watched(1);
    task.is_consuls = true;
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 30), RESTART_ASK_OPINION);
    struct watched other = task;
    assert_int_equal(restart_watch_hear(&other.watch, &other.role, HEALTH_CRITICAL), RESTART_NOW);

    assert_int_equal(restart_watch_hear(&task.watch, &task.role, HEALTH_PASSING), RESTART_NOTHING);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 50), RESTART_NOTHING);
    assert_int_equal(reading(&task, HEALTH_CRITICAL, 51), RESTART_NOW);
}
