#include "node/templates/renderer.h"

#include "base/entropy.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "lang/template/env_file.h"
#include "net/interfaces.h"
#include "node/allocation_runner.h"
#include "node/templates/watches.h"

#include <errno.h>
#include <string.h>

/* Templates that one change has woken come due this close together, and count as due at once. */
#define TOGETHER (20 * MILLISECOND)
#define WRITE_RETRY_DELAY (2 * SECOND)

enum {
    MISSING_NAMED_MAX = 10
};

/* What one rendering's callbacks need. */
struct rendering {
    struct renderer *renderer;
    struct task_env env;
    uint64_t inputs;        /* A hash of all the answers. */
    struct strmap problems; /* By label. */
    struct error refusal;
};

static void render_when_due(struct timer *timer);

struct template_mark *renderer_mark(const struct renderer *renderer)
{
    struct task_preparation *preparation = task_runner_preparation(renderer->task);
    while (preparation->templates.len <= renderer->number)
        vec_add(&preparation->templates);
    return &preparation->templates.items[renderer->number];
}

static void fail(struct renderer *renderer, const struct error *err)
{
    const struct task_template *as_written =
        &task_runner_task(renderer->task)->templates.items[renderer->number];
    text_replace(&renderer->failure, text_format("%s: %s", as_written->destination, err->message));
    renderer->changed(renderer->owner);
}

/* ---- When to render ---- */

static nanos bounded(nanos wait, const struct wait_config *bounds)
{
    wait = MAX(wait, bounds->min);
    return bounds->max > 0 ? MIN(wait, bounds->max) : wait;
}

/* Once the data has been quiet for `min`, or at the latest `max` after it first changed. */
static nanos end_of_wait(const struct renderer *renderer, nanos now)
{
    const struct template_config *config = &renderer->task->allocation->node->options.config->template;
    const struct template_wait *own = renderer->spec.wait;
    nanos least = own ? own->min : config->wait.min;
    nanos most = own ? own->max : config->wait.max;
    most = most > 0 ? most : nanos_times(least, 4);
    return MIN(nanos_add(now, bounded(least, &config->wait_bounds)),
               nanos_add(renderer->stale_since, bounded(most, &config->wait_bounds)));
}

static void render_at(struct renderer *renderer, nanos due)
{
    renderer->is_stale = true;
    renderer->due = due;
    timer_set(&renderer->timer, due, render_when_due);
}

/* What a rendering was waiting for is never held back. */
static void on_source_changed(void *context)
{
    struct renderer *renderer = context;
    nanos now = clock_monotonic();
    if (!renderer->is_stale)
        renderer->stale_since = now;
    else if (renderer->due <= now)
        return;
    render_at(renderer, renderer->missing || !renderer->is_on_disk ? now : end_of_wait(renderer, now));
}

void renderer_hurry(struct renderer *renderer, bool rewrite)
{
    if (!renderer->template)
        return;
    renderer->is_on_disk &= !rewrite;
    if (renderer->is_stale || rewrite)
        render_at(renderer, clock_monotonic());
}

bool renderer_is_busy(const struct renderer *renderer)
{
    return renderer->job || (renderer->is_stale && renderer->due <= clock_monotonic() + TOGETHER);
}

/* ---- Rendering ---- */

static const char *read_env(void *context, const char *name)
{
    const struct rendering *rendering = context;
    return task_env_get(&rendering->env, name);
}

static struct template_answer look_up(void *context, const struct template_query *query)
{
    struct rendering *rendering = context;
    struct renderer *renderer = rendering->renderer;
    AUTO(free_text)
    char *key = text_format("%d %s %s", query->source, text_or_empty(query->namespace), query->subject);
    struct source_in_use *source = map_put(&renderer->sources, key);
    if (!source->subscription)
        source->subscription =
            subscription_new(renderer->task, query, on_source_changed, renderer, &rendering->refusal);
    if (!source->subscription)
        return (struct template_answer){ANSWER_REFUSED, rendering->refusal.message,
                                        strlen(rendering->refusal.message)};
    source->is_used = true;
    if (subscription_problem(source->subscription))
        strmap_set(&rendering->problems, query->label, subscription_problem(source->subscription));
    struct template_answer answer = subscription_answer(source->subscription);
    rendering->inputs = rendering->inputs * 31 + hash_stable(answer.body, answer.len);
    return answer;
}

/* A rendering that is still waiting may not have reached all that it will read. */
static void drop_unused_sources(struct renderer *renderer, bool is_complete)
{
    for (size_t at = renderer->sources.len; at-- > 0;) {
        struct source_in_use *source = &renderer->sources.items[at].value;
        if (source->subscription && (source->is_used || !is_complete)) {
            source->is_used = false;
            continue;
        }
        if (source->subscription)
            subscription_free(source->subscription);
        free(renderer->sources.items[at].key);
        vec_remove(&renderer->sources, at);
    }
}

static char *describe_missing(const struct strlist *labels, const struct strmap *problems)
{
    struct buf text = {0};
    for (size_t i = 0; i < MIN(labels->len, MISSING_NAMED_MAX); i++) {
        const char *problem = strmap_get(problems, labels->items[i]);
        buf_add_text(&text, i > 0 ? ", " : "");
        buf_add_printable(&text, labels->items[i]);
        if (problem)
            buf_printf(&text, " (%s)", problem);
    }
    if (labels->len > MISSING_NAMED_MAX)
        buf_printf(&text, ", and %zu more", labels->len - MISSING_NAMED_MAX);
    return text.data;
}

/* Without the variables that templates give, or one could feed on its own output. */
static struct task_env env_for_templates(struct task_runner *task, bool on_host)
{
    struct strmap own = task->variables;
    task->variables = (struct strmap){0};
    struct task_env env = task_runner_env(task, on_host);
    task->variables = own;
    return env;
}

static int read_variables(struct renderer *renderer, const struct buf *text, struct error *err)
{
    strmap_clear(&renderer->variables);
    if (renderer->spec.env && env_file_parse(text->data, text->len, &renderer->variables, err) < 0)
        return error_wrap(err, "as environment variables");
    return 0;
}

static bool is_machines_fault(const struct error *err)
{
    int code = err->system_code;
    return code == ENOSPC || code == EDQUOT || code == EIO || code == EROFS || code == EMFILE ||
           code == ENFILE || code == ENOMEM;
}

/* The task keeps the file that it has, and gets one event for each spell of trouble. */
static void write_later(struct renderer *renderer, const struct error *err)
{
    if (!renderer->is_retrying)
        task_runner_event(renderer->task, "Template", "Cannot write %s, and will keep trying: %s",
                          renderer->destination.rest, err->message);
    renderer->is_retrying = true;
    render_at(renderer, clock_monotonic() + WRITE_RETRY_DELAY);
    renderer->changed(renderer->owner);
}

static void on_written(void *context, UNUSED struct buf *content, const struct error *err)
{
    struct renderer *renderer = context;
    renderer->job = NULL;
    if (err) {
        bool has_run = task_runner_machine(renderer->task)->run > 0;
        (has_run && is_machines_fault(err) ? write_later : fail)(renderer, err);
        return;
    }
    renderer->is_on_disk = true;
    renderer->is_retrying = false;
    struct template_mark *mark = renderer_mark(renderer);
    mark->written = renderer->being_written.written;
    mark->inputs = renderer->being_written.inputs;
    allocation_runner_changed(renderer->task->allocation);
    if (renderer->is_stale)
        render_at(renderer, renderer->due);
    renderer->changed(renderer->owner);
}

/* Output is compared with what was last written, and not with the file, which the task may have edited. */
static int write_if_changed(struct renderer *renderer, const struct template_result *result, uint64_t inputs,
                            struct error *err)
{
    struct template_mark *mark = renderer_mark(renderer);
    struct template_mark next = {hash_stable(buf_text(&result->text), result->text.len), inputs};
    /* A new time or random number alone is no change. */
    if (renderer->is_on_disk &&
        (next.written == mark->written || (result->is_volatile && inputs == mark->inputs))) {
        if (result->is_volatile && inputs != mark->inputs) {
            mark->inputs = inputs;
            allocation_runner_changed(renderer->task->allocation);
        }
        return 0;
    }
    if (read_variables(renderer, &result->text, err) < 0)
        return -1;
    const struct task_template *spec = &renderer->spec;
    struct file_ownership ownership = {(mode_t)strtoul(text_or(spec->perms, "644"), NULL, 8), spec->uid,
                                       spec->gid};
    renderer->being_written = next;
    renderer->job = task_file_write(&renderer->destination, &result->text, ownership, on_written, renderer);
    return 0;
}

static int render(struct renderer *renderer, struct error *err)
{
    struct rendering rendering = {renderer, env_for_templates(renderer->task, false)};
    struct template_host host = {
        .context = &rendering,
        .env = read_env,
        .look_up = look_up,
        .list_interfaces = interfaces_list,
        .fill_random = entropy_fill,
        .now = clock_wall(),
        .denylist = &renderer->task->allocation->node->options.config->template.function_denylist,
        .error_on_missing_key = renderer->spec.error_on_missing_key,
    };
    AUTO(template_result_clear) struct template_result result = {0};
    int outcome = template_render(renderer->template, NULL, &host, &result, err);
    drop_unused_sources(renderer, result.missing.len == 0);
    text_replace(&renderer->missing, describe_missing(&result.missing, &rendering.problems));
    task_env_clear(&rendering.env);
    strmap_clear(&rendering.problems);
    return outcome < 0 || renderer->missing ? outcome
                                            : write_if_changed(renderer, &result, rendering.inputs, err);
}

static void render_when_due(struct timer *timer)
{
    struct renderer *renderer = CONTAINER_OF(timer, struct renderer, timer);
    if (renderer->job || renderer->failure)
        return;
    renderer->is_stale = false;
    struct error err;
    if (render(renderer, &err) < 0)
        fail(renderer, &err);
    else
        renderer->changed(renderer->owner);
}

/* ---- Starting ---- */

static int parse(struct renderer *renderer, const char *text, size_t len, struct error *err)
{
    struct template_syntax syntax = {TEMPLATE_FOR_TASKS, renderer->spec.left_delimiter,
                                     renderer->spec.right_delimiter};
    renderer->template = template_parse(text, len, &syntax, err);
    if (renderer->template)
        render_at(renderer, clock_monotonic());
    return renderer->template ? 0 : -1;
}

static void on_source_read(void *context, struct buf *content, const struct error *problem)
{
    struct renderer *renderer = context;
    renderer->job = NULL;
    struct error err = problem ? *problem : (struct error){0};
    if (!problem && parse(renderer, content->data, content->len, &err) == 0)
        return;
    error_wrap(&err, "its source");
    if (!renderer->is_on_disk) {
        fail(renderer, &err);
        return;
    }
    /* A restart of the agent must not end a task that has merely tidied its source away. */
    task_runner_event(renderer->task, "Template", "%s is no longer updated: %s", renderer->destination.rest,
                      err.message);
    renderer->changed(renderer->owner);
}

static int begin(struct renderer *renderer, struct error *err)
{
    const struct task_template *spec = &renderer->spec;
    if (task_path_resolve(renderer->task, spec->destination, PATH_TO_WRITE, &renderer->destination, err) < 0)
        return -1;
    AUTO(buf_clear) struct buf earlier = {0};
    if (renderer->is_on_disk && spec->env)
        renderer->is_on_disk =
            task_file_read_now(&renderer->destination, TEMPLATE_TEXT_MAX, &earlier, err) == 0 &&
            read_variables(renderer, &earlier, err) == 0 &&
            hash_stable(buf_text(&earlier), earlier.len) == renderer_mark(renderer)->written;
    if (!text_is_empty(spec->data))
        return parse(renderer, spec->data, strlen(spec->data), err);
    AUTO(task_path_clear) struct task_path source = {0};
    if (task_path_resolve(renderer->task, spec->source, PATH_OF_SOURCE, &source, err) < 0)
        return error_wrap(err, "its source");
    renderer->job = task_file_read(&source, TEMPLATE_SOURCE_MAX, on_source_read, renderer);
    return 0;
}

void renderer_start(struct renderer *renderer, struct task_runner *task, size_t number, bool is_on_disk,
                    void (*changed)(void *owner), void *owner)
{
    *renderer = (struct renderer){task, .number = number, .changed = changed, .owner = owner,
                                  .is_on_disk = is_on_disk};
    type_copy(&type_task_template, &renderer->spec, &task_runner_task(task)->templates.items[number]);
    AUTO(task_env_clear) struct task_env env = env_for_templates(task, true);
    task_env_expand_fields(&env, &type_task_template, &renderer->spec);
    struct error err;
    if (begin(renderer, &err) < 0)
        fail(renderer, &err);
    text_set(&renderer->spec.data, NULL);
}

void renderer_clear(struct renderer *renderer)
{
    timer_stop(&renderer->timer);
    task_file_cancel(renderer->job);
    drop_unused_sources(renderer, true);
    vec_clear(&renderer->sources);
    template_free(renderer->template);
    task_path_clear(&renderer->destination);
    type_clear(&type_task_template, &renderer->spec);
    strmap_clear(&renderer->variables);
    free(renderer->failure);
    free(renderer->missing);
}
