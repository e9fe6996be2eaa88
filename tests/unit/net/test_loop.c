#include "unit/net/rig.h"

#include "net/subprocess.h"
#include "net/workers.h"

#include <semaphore.h>
#include <signal.h>

static size_t calls;
static nanos last_deadline;

static void fire_in_order(struct timer *timer)
{
    assert_true(timer->deadline >= last_deadline);
    assert_true(clock_monotonic() >= timer->deadline);
    assert_false(timer_is_set(timer));
    last_deadline = timer->deadline;
    calls++;
}

TEST(timers_fire_in_order_and_never_early_however_they_were_moved)
{
    enum {
        COUNT = 20000
    };
    AUTO(free_memory) struct timer *timers = mem_alloc(COUNT, sizeof *timers);
    nanos start = clock_monotonic();
    for (nanos round = 1; round <= 2; round++)
        for (nanos i = 0; i < COUNT; i++)
            timer_set(&timers[i], start + (i * 7919 * round) % 50000 * MICROSECOND, fire_in_order);
    for (size_t i = 0; i < COUNT; i += 4) {
        timer_stop(&timers[i]);
        timer_set(&timers[i + 1], NANOS_NEVER, fire_in_order);
    }
    timer_stop(&(struct timer){0});
    calls = 0;
    turn_until(calls >= COUNT / 2);
    rig_settle();
    assert_int_equal(calls, COUNT / 2);
    loop_finish();
}

static void count_timer(UNUSED struct timer *timer)
{
    calls++;
}

TEST(an_idle_loop_sleeps_until_its_next_timer)
{
    struct timer timer = {0};
    calls = 0;
    timer_set_after(&timer, 100 * MILLISECOND, count_timer);
    loop_turn();
    assert_int_equal(calls, 1);
    loop_finish();
}

static void defer_again(struct deferred *deferred)
{
    calls++;
    defer(deferred, defer_again);
}

static void fire_again(struct timer *timer)
{
    calls++;
    timer_set(timer, 0, fire_again);
}

TEST(what_repeats_itself_runs_once_a_turn)
{
    struct deferred deferred = {0}, cancelled = {0};
    calls = 0;
    defer(&deferred, defer_again);
    defer(&cancelled, defer_again);
    defer(&deferred, defer_again);
    defer_cancel(&cancelled);
    loop_turn();
    loop_turn();
    assert_int_equal(calls, 2);
    defer_cancel(&deferred);

    struct timer timer = {0};
    timer_set(&timer, 0, fire_again);
    loop_turn();
    assert_int_equal(calls, 3);
    loop_finish();
}

static void stop_on_signal(struct signal_watch *watch)
{
    calls = (size_t)watch->signal;
    loop_stop();
}

TEST(a_signal_is_handled_on_the_loop)
{
    struct signal_watch watch = {0};
    calls = 0;
    signal_watch_start(&watch, SIGUSR1, stop_on_signal);
    raise(SIGUSR1);
    assert_int_equal(calls, 0);
    loop_run();
    assert_int_equal(calls, SIGUSR1);
    signal_watch_stop(&watch);
    loop_finish();
}

static sem_t gate;

struct task {
    struct work work;
    bool signals_blocked;
    size_t finished_as;
};

static void wait_at_gate(UNUSED struct work *work)
{
    sem_wait(&gate);
}

static void look_at_signals(struct work *work)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CONTAINER_OF(work, struct task, work)->signals_blocked = sigismember(&mask, SIGTERM);
}

static void note_done(struct work *work)
{
    CONTAINER_OF(work, struct task, work)->finished_as = ++calls;
}

TEST(syncs_complete_in_order_while_slow_work_is_stuck)
{
    struct task slow[10] = {0}, syncs[50] = {0};
    calls = 0;
    sem_init(&gate, 0, 0);
    for (size_t i = 0; i < ARRAY_LEN(slow); i++)
        work_submit(&slow[i].work, WORK_SLOW, wait_at_gate, note_done);
    for (size_t i = 0; i < ARRAY_LEN(syncs); i++)
        work_submit(&syncs[i].work, WORK_SYNC, look_at_signals, note_done);
    turn_until(calls == ARRAY_LEN(syncs));
    for (size_t i = 0; i < ARRAY_LEN(syncs); i++) {
        assert_int_equal(syncs[i].finished_as, i + 1);
        assert_true(syncs[i].signals_blocked);
    }
    assert_false(work_cancel(&syncs[0].work));
    assert_true(work_cancel(&slow[9].work));

    for (size_t i = 0; i < ARRAY_LEN(slow); i++)
        sem_post(&gate);
    loop_finish();
    assert_int_equal(calls, 59);
    assert_int_equal(slow[9].finished_as, 0);
}

static void keep_result(struct subprocess_result *result, void *context)
{
    *(struct subprocess_result *)context = *result;
    *result = (struct subprocess_result){0};
    calls++;
}

static void clear_result(struct subprocess_result *result)
{
    buf_clear(&result->output);
    buf_clear(&result->errors);
}

static struct subprocess_result run_script(const char *script, struct subprocess_options options)
{
    struct subprocess_result result;
    options.argv = (const char *[]){"sh", "-c", script, NULL};
    calls = 0;
    assert_non_null(subprocess_start(&options, keep_result, &result, NULL));
    turn_until(calls);
    loop_finish();
    return result;
}

TEST(a_program_gets_its_input_and_reports_its_end)
{
    struct subprocess_options options = {
        .env = (const char *[]){"WORD=oops", NULL}, .directory = "/", .input = "in ", .input_len = 3};
    AUTO(clear_result)
    struct subprocess_result result = run_script("cat; pwd; echo $WORD >&2; exit 3", options);
    assert_string_equal(buf_text(&result.output), "in /\n");
    struct error err;
    assert_int_equal(subprocess_check(&result, &err), -1);
    assert_string_equal(err.message, "exit code 3: oops");

    options.argv = (const char *[]){"/no/such/program", NULL};
    assert_null(subprocess_start(&options, keep_result, NULL, &err));
    assert_string_equal(err.message, "run \"/no/such/program\": No such file or directory");
    loop_finish();
}

TEST(a_programs_output_and_time_are_bounded)
{
    AUTO(clear_result)
    struct subprocess_result flood =
        run_script("head -c 300000 /dev/zero", (struct subprocess_options){.max_output = 1000});
    assert_int_equal(flood.exit_code, 0);
    assert_int_equal(flood.output.len, 1000);
    assert_true(flood.truncated);

    AUTO(clear_result)
    struct subprocess_result hung =
        run_script("sleep 100 & wait", (struct subprocess_options){.timeout = 50 * MILLISECOND});
    assert_true(hung.timed_out);
    assert_int_equal(hung.signal, SIGKILL);
}
