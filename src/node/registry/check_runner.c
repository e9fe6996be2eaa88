#include "node/registry/check_runner.h"

#include "base/entropy.h"
#include "base/utf8.h"
#include "node/drivers/driver.h"
#include "node/probes/probe.h"

/* For a check that could not be run, through no fault of its task's. Its status stands meanwhile. */
#define RETRY_DELAY (500 * MILLISECOND)

static void on_due(struct timer *timer);

static struct random *spread(void)
{
    static struct random random;
    static bool is_seeded;
    if (!is_seeded)
        random = entropy_seed();
    is_seeded = true;
    return &random;
}

static void finish(struct check_runner *runner, enum health_status status, const char *output,
                   int status_code)
{
    struct check_result result = {output, status_code, runner->began};
    result.counts = check_record(&runner->machine, runner->definition, status, runner->began,
                                 clock_monotonic(), spread());
    timer_set(&runner->timer, runner->machine.due, on_due);
    runner->probed(runner, &result);
}

enum health_status check_probe_status(const struct probe_result *result)
{
    static const enum health_status statuses[] = {[PROBE_PASSING] = HEALTH_PASSING,
                                                  [PROBE_WARNING] = HEALTH_WARNING,
                                                  [PROBE_CRITICAL] = HEALTH_CRITICAL};
    return statuses[result->verdict];
}

static void on_probe_done(const struct probe_result *result, void *context)
{
    struct check_runner *runner = context;
    runner->probe = NULL;
    if (result->was_not_run)
        timer_set_after(&runner->timer, RETRY_DELAY, on_due);
    else
        finish(runner, check_probe_status(result), result->output, result->status_code);
}

struct probe *check_probe_start(const struct health_definition *definition,
                                void (*done)(const struct probe_result *result, void *context), void *context)
{
    AUTO(free_text) char *target = health_definition_target(definition);
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &definition->headers)
        vec_each (value, &header->value)
            http_pairs_add(&headers, header->key, text_or_empty(*value));

    struct probe_options options = {
        .kind = definition->kind == HEALTH_KIND_HTTP   ? PROBE_HTTP
                : definition->kind == HEALTH_KIND_GRPC ? PROBE_GRPC
                                                       : PROBE_TCP,
        .target = target,
        .timeout = definition->timeout,
        .method = definition->method,
        .headers = &headers,
        .body = definition->body,
        .use_tls = definition->use_tls,
        .tls_skip_verify = definition->tls_skip_verify,
        .tls_server_name = definition->tls_server_name,
    };
    return probe_start(&options, done, context);
}

/* A script may print anything, and the output has to be text that reads back as it was stored. */
static void add_as_text(struct buf *out, const struct buf *bytes)
{
    for (size_t at = 0; at < bytes->len;) {
        uint32_t code = 0;
        size_t len = utf8_decode(bytes->data + at, bytes->len - at, &code);
        buf_add_utf8(out, len && code ? code : UTF8_REPLACEMENT);
        at += MAX(len, 1U);
    }
}

static void on_script_done(void *context, const struct command_result *result, const struct buf *printed)
{
    struct check_runner *runner = context;
    runner->command = NULL;
    if (result->error && result->error->kind == ERROR_UNAVAILABLE && !result->timed_out) {
        timer_set_after(&runner->timer, RETRY_DELAY, on_due);
        return;
    }

    AUTO(buf_clear) struct buf output = {0};
    enum health_status status = HEALTH_CRITICAL;
    if (result->timed_out)
        buf_printf(&output, "The script timed out after %s\n",
                   duration_text(runner->definition->timeout).text);
    else if (result->error)
        buf_printf(&output, "The script could not be run: %s\n", result->error->message);
    else if (result->code == 0 || result->code == 1)
        status = result->code == 0 ? HEALTH_PASSING : HEALTH_WARNING;
    add_as_text(&output, printed);
    if (output.len == 0 && status != HEALTH_PASSING)
        buf_printf(&output, "The script exited with code %d", result->code);
    finish(runner, status, buf_text(&output), 0);
}

static void on_due(struct timer *timer)
{
    struct check_runner *runner = CONTAINER_OF(timer, struct check_runner, timer);
    runner->began = clock_monotonic();
    if (runner->definition->kind != HEALTH_KIND_SCRIPT)
        runner->probe = check_probe_start(runner->definition, on_probe_done, runner);
    else if (runner->script_has_no_task)
        finish(runner, HEALTH_CRITICAL, "The script's task is not running", 0);
    else if (!(runner->command = runner->start_script(runner, on_script_done)))
        timer_set_after(timer, RETRY_DELAY, on_due);
}

void check_runner_begin(struct check_runner *runner)
{
    check_runner_stop(runner);
    check_begin(&runner->machine, runner->definition, clock_monotonic());
    timer_set(&runner->timer, runner->machine.due, on_due);
}

void check_runner_resume(struct check_runner *runner)
{
    check_runner_stop(runner);
    check_resume(&runner->machine, runner->definition, clock_monotonic(), spread());
    timer_set(&runner->timer, runner->machine.due, on_due);
}

void check_runner_probe_now(struct check_runner *runner)
{
    if (!runner->probe && !runner->command)
        timer_set_after(&runner->timer, 0, on_due);
}

void check_runner_stop(struct check_runner *runner)
{
    timer_stop(&runner->timer);
    probe_cancel(TAKE(runner->probe));
    if (runner->command)
        command_cancel(TAKE(runner->command));
}
