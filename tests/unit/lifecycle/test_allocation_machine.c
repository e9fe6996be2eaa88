#include "unit/unit.h"

#include "base/json.h"
#include "lifecycle/readiness.h"

#include <string.h>

#define POLICY \
    "\"RestartPolicy\": {\"Attempts\": 1, \"Delay\": 4, \"Interval\": 100000000000, \"Mode\": \"fail\"}"
#define MAIN(name) "{\"Name\": \"" name "\"}"
#define HOOK(name, hook) "{\"Name\": \"" name "\", \"Lifecycle\": {\"Hook\": \"" hook "\"}}"
#define SIDECAR(name) "{\"Name\": \"" name "\", \"Lifecycle\": {\"Hook\": \"prestart\", \"Sidecar\": true}}"

struct story {
    struct job *job;
    struct allocation_machine machine;
    struct random random;
    nanos now;
    struct buf trace;
};

static void story_clear(struct story *story)
{
    record_unref(story->job);
    type_clear(&type_allocation_machine, &story->machine);
    buf_clear(&story->trace);
}

/* Goes through the stored form at every step, as if the agent were restarted. Returns what is to be done. */
static const char *step(struct story *story, struct life_event event)
{
    static const char *const actions[] = {"set-up",  "tear-down", "prepare", "start",  "recover",
                                          "abandon", "signal",    "kill",    "release"};
    AUTO(free_text) char *stored = json_encode_text(&type_allocation_machine, &story->machine, JSON_INTERNAL);
    type_clear(&type_allocation_machine, &story->machine);
    assert_int_equal(
        json_decode(&type_allocation_machine, stored, strlen(stored), JSON_INTERNAL, &story->machine, NULL),
        0);

    AUTO(free_vec) struct effects effects = {0};
    allocation_machine_step(&story->machine, &event,
                            &(struct life_step){story->job, story->job->groups.items, story->now, 30 * SECOND,
                                                &story->random, &effects});
    buf_truncate(&story->trace, 0);
    vec_each (effect, &effects)
        if (effect->kind < ARRAY_LEN(actions))
            buf_printf(&story->trace, "%s%s%s%s", story->trace.len ? ", " : "", actions[effect->kind],
                       effect->task == NO_TASK ? "" : " ",
                       effect->task == NO_TASK ? "" : story->machine.tasks.items[effect->task].name);
    return buf_text(&story->trace);
}

#define EXPECT(trace, ...) assert_string_equal(step(&story, (struct life_event){__VA_ARGS__}), trace)

static struct story begin(const char *type, const char *settings, const char *tasks)
{
    AUTO(free_text)
    char *text = text_format(
        "{\"ID\": \"j\", \"Type\": \"%s\", \"TaskGroups\": [{\"Name\": \"g\", %s, \"Tasks\": [%s]}]}", type,
        settings, tasks);
    struct story story = {.job = record_new(&type_job), .now = HOUR};
    assert_int_equal(json_decode(&type_job, text, strlen(text), 0, story.job, NULL), 0);
    job_canonicalize(story.job);
    allocation_machine_init(&story.machine, story.job->groups.items);
    EXPECT("set-up", LIFE_ON_RESUME);
    return story;
}

static const char *start(struct story *story, size_t task)
{
    step(story, (struct life_event){LIFE_ON_PREPARED, task});
    return step(story, (struct life_event){LIFE_ON_STARTED, task, story->now});
}

/* Waits for the next deadline, which must be that far away. */
static const char *wait_out(struct story *story, nanos duration)
{
    assert_int_equal(allocation_machine_deadline(&story->machine) - story->now, duration);
    story->now += duration - 1;
    assert_string_equal(step(story, (struct life_event){LIFE_ON_TIMER}), "");
    story->now++;
    return step(story, (struct life_event){LIFE_ON_TIMER});
}

TEST(there_is_one_way_down_and_asking_twice_extends_nothing)
{
    AUTO(story_clear)
    struct story story = begin(
        "service", "\"ShutdownDelay\": 2000000000",
        "{\"Name\": \"web\", \"ShutdownDelay\": 3000000000, \"KillTimeout\": 99000000000}," SIDECAR("proxy"));
    EXPECT("prepare proxy", LIFE_ON_SET_UP);
    assert_string_equal(start(&story, 1), "prepare web");
    start(&story, 0);

    EXPECT("", LIFE_ON_RESTART, 0);
    assert_string_equal(wait_out(&story, WITHDRAWAL_LIMIT), "");
    story.now += SECOND;
    EXPECT("", LIFE_ON_STOP);
    EXPECT("recover web, recover proxy", LIFE_ON_RESUME);
    assert_string_equal(wait_out(&story, 4 * SECOND), "signal web");
    EXPECT("recover web, recover proxy", LIFE_ON_RESUME);
    assert_string_equal(wait_out(&story, 30 * SECOND), "kill web");

    EXPECT("release web", LIFE_ON_EXITED, 0);
    EXPECT("signal proxy", LIFE_ON_WITHDRAWN);
    EXPECT("release proxy, tear-down", LIFE_ON_EXITED, 1);
    assert_int_equal(allocation_machine_progress(&story.machine), PROGRESS_RUNNING);
    EXPECT("", LIFE_ON_TORN_DOWN);
    assert_int_equal(allocation_machine_progress(&story.machine), PROGRESS_COMPLETE);
}

TEST(attempts_are_counted_within_an_interval)
{
    AUTO(story_clear)
    struct story story = begin("service", POLICY, MAIN("web") "," HOOK("clean", "poststop"));
    EXPECT("prepare web", LIFE_ON_SET_UP);
    for (int interval = 0; interval < 3; interval++) {
        start(&story, 0);
        story.now += 100 * SECOND;
        EXPECT("release web", LIFE_ON_EXITED, 0, .success = true);
        assert_string_equal(wait_out(&story, 4), "prepare web");
    }
    start(&story, 0);
    EXPECT("", LIFE_ON_RESTART, NO_TASK, .cause = CAUSE_CHECK);
    EXPECT("signal web", LIFE_ON_WITHDRAWN);
    EXPECT("release web, prepare clean", LIFE_ON_EXITED, 0, .success = true);
    assert_int_equal(allocation_machine_failed_task(&story.machine), 0);
}

TEST(delay_mode_waits_for_the_next_interval)
{
    AUTO(story_clear)
    struct story story = begin(
        "batch",
        "\"RestartPolicy\": {\"Attempts\": 1, \"Delay\": 0, \"Interval\": 60000000000, \"Mode\": \"delay\"}",
        MAIN("work"));
    EXPECT("prepare work", LIFE_ON_SET_UP);
    EXPECT("prepare work", LIFE_ON_START_FAILED, 0);
    story.now += 20 * SECOND;
    EXPECT("", LIFE_ON_START_FAILED, 0);
    assert_string_equal(wait_out(&story, 40 * SECOND), "prepare work");
    EXPECT("tear-down", LIFE_ON_START_FAILED, 0, .fatal = true);
}

TEST(a_stop_abandons_what_has_not_started)
{
    AUTO(story_clear)
    struct story story = begin("service", POLICY, MAIN("a") "," MAIN("b") "," HOOK("late", "poststart"));
    EXPECT("prepare a, prepare b", LIFE_ON_SET_UP);
    EXPECT("start a", LIFE_ON_PREPARED, 0);
    EXPECT("kill a, abandon b", LIFE_ON_STOP);
    EXPECT("", LIFE_ON_PREPARED, 1);
    EXPECT("release a, tear-down", LIFE_ON_START_FAILED, 0);
}

TEST(a_reboot_reruns_only_what_had_not_completed)
{
    AUTO(story_clear)
    struct story story = begin("batch", POLICY, MAIN("done") "," MAIN("cut") "," SIDECAR("proxy"));
    EXPECT("prepare proxy", LIFE_ON_SET_UP);
    for (size_t task = 3; task-- > 0;)
        start(&story, task);
    story.now = SECOND;
    EXPECT("set-up, recover done, kill done, recover cut, kill cut, recover proxy, kill proxy",
           LIFE_ON_REBOOT);
    EXPECT("release done", LIFE_ON_EXITED, 0, .success = true);
    EXPECT("release cut", LIFE_ON_EXITED, 1);
    EXPECT("", LIFE_ON_SET_UP);
    EXPECT("release proxy, prepare proxy", LIFE_ON_EXITED, 2);
    assert_string_equal(start(&story, 2), "prepare cut");
    assert_int_equal(story.machine.tasks.items[1].failures.attempts, 0);
}

TEST(a_set_up_follows_the_restart_policy_and_is_redone_when_lost)
{
    AUTO(story_clear)
    struct story story = begin("service", POLICY, MAIN("web") "," HOOK("clean", "poststop"));
    EXPECT("", LIFE_ON_SET_UP_FAILED);
    EXPECT("", LIFE_ON_RESUME);
    assert_string_equal(wait_out(&story, 4), "set-up");
    EXPECT("prepare web", LIFE_ON_SET_UP);
    start(&story, 0);

    EXPECT("", LIFE_ON_SET_UP_LOST);
    EXPECT("signal web", LIFE_ON_WITHDRAWN);
    EXPECT("release web, set-up", LIFE_ON_EXITED, 0);
    EXPECT("tear-down", LIFE_ON_SET_UP_FAILED);
    EXPECT("", LIFE_ON_TORN_DOWN);
    assert_int_equal(allocation_machine_progress(&story.machine), PROGRESS_FAILED);
}

static enum readiness_verdict judge(struct story *story, struct readiness *readiness, nanos later,
                                    bool checks_pass)
{
    story->now += later;
    readiness_step(readiness, &(struct readiness_input){{HEALTH_FROM_CHECKS, 5 * SECOND, 20 * SECOND},
                                                        story->job->groups.items,
                                                        &story->machine,
                                                        checks_pass,
                                                        story->now});
    return readiness->verdict;
}

TEST(healthy_means_without_a_break_and_in_time)
{
    AUTO(story_clear)
    struct story story = begin("service", POLICY, MAIN("web") "," HOOK("clean", "poststop"));
    struct readiness readiness = {0};
    EXPECT("prepare web", LIFE_ON_SET_UP);
    assert_int_equal(judge(&story, &readiness, 0, true), READINESS_UNJUDGED);
    assert_int_equal(judge(&story, &readiness, 6 * SECOND, true), READINESS_UNJUDGED);
    start(&story, 0);
    judge(&story, &readiness, 0, true);
    judge(&story, &readiness, 4 * SECOND, false);
    judge(&story, &readiness, SECOND, true);
    assert_int_equal(judge(&story, &readiness, 5 * SECOND - 1, true), READINESS_UNJUDGED);

    struct readiness flapping = readiness, stopped = readiness;
    assert_int_equal(judge(&story, &readiness, 1, true), READINESS_HEALTHY);
    assert_int_equal(judge(&story, &flapping, 0, false), READINESS_UNJUDGED);
    assert_int_equal(judge(&story, &flapping, 4 * SECOND, true), READINESS_TOO_LATE);
    assert_int_equal(judge(&story, &readiness, 0, false), READINESS_HEALTHY);
    EXPECT("", LIFE_ON_STOP);
    assert_int_equal(judge(&story, &stopped, 0, true), READINESS_UNJUDGED);
}
