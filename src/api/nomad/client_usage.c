/* What the machine and its allocations use. Nothing is measured until somebody asks. */
#include "api/guard.h"
#include "api/nomad/client_request.h"
#include "model/node.h"
#include "node/host_usage.h"
#include "node/runtime.h"

#define FOLLOW_INTERVAL SECOND

static int measure_host(const struct slow_answer *question, void *answer, struct error *err UNUSED)
{
    host_usage_measure(question->directory, question->mhz_per_core, answer);
    return 0;
}

static void read_host_usage(struct http_request *request, void *api)
{
    const struct node_runtime *node = client_node(request, api);
    if (node)
        client_answer_slowly(
            request, &(struct slow_answer){&type_host_usage, measure_host, node_runtime_alloc_dir(node),
                                           .mhz_per_core = node_mhz_per_core(node_runtime_self(node))});
}

struct reading_of_task {
    struct survey *survey;
    char *name;
    bool is_measured;
    struct run_usage usage;
};

struct survey {
    struct http_request *request; /* NULL once the client has gone. */
    double mhz_per_core;
    VEC(struct reading_of_task) tasks;
    size_t awaited;
    /* With ?follow=true, it is taken again and again, and each answer is a line of a stream. */
    const struct node_runtime *followed;
    struct timer again;
};

static void write_names(struct json_writer *json, const char *const *names)
{
    json_begin_array(json_key(json, "Measured"));
    for (; *names; names++)
        json_string(json, *names);
    json_end_array(json);
}

static void write_usage(struct json_writer *json, const struct run_usage *usage, double mhz)
{
    /* Only a cgroup counts the cache and throttling. */
    bool has_cgroup = usage->memory_usage > 0;
    json_begin_object(json_key(json, "ResourceUsage"));

    json_begin_object(json_key(json, "MemoryStats"));
    json_uint(json_key(json, "RSS"), usage->memory_rss);
    json_uint(json_key(json, "Cache"), usage->memory_cache);
    json_uint(json_key(json, "Swap"), usage->memory_swap);
    json_uint(json_key(json, "Usage"), usage->memory_usage);
    json_uint(json_key(json, "MaxUsage"), usage->memory_max_usage);
    write_names(json,
                (const char *[]){"RSS", "Swap", has_cgroup ? "Cache" : NULL, "Usage", "Max Usage", NULL});
    json_end_object(json);

    json_begin_object(json_key(json, "CpuStats"));
    json_float(json_key(json, "Percent"), usage->cpu_percent);
    json_float(json_key(json, "UserMode"), usage->cpu_user_percent);
    json_float(json_key(json, "SystemMode"), usage->cpu_system_percent);
    json_float(json_key(json, "TotalTicks"), usage->cpu_percent / 100 * mhz);
    json_uint(json_key(json, "ThrottledPeriods"), usage->throttled_periods);
    json_int(json_key(json, "ThrottledTime"), usage->throttled_time);
    write_names(json, (const char *[]){"System Mode", "User Mode", "Percent",
                                       has_cgroup ? "Throttled Periods" : NULL, "Throttled Time", NULL});
    json_end_object(json);

    json_end_object(json);
    json_int(json_key(json, "Timestamp"), usage->time);
}

static void add_usage(struct run_usage *sum, const struct run_usage *one)
{
    sum->time = MAX(sum->time, one->time);
    sum->cpu_percent += one->cpu_percent;
    sum->cpu_user_percent += one->cpu_user_percent;
    sum->cpu_system_percent += one->cpu_system_percent;
    sum->throttled_periods += one->throttled_periods;
    sum->throttled_time += one->throttled_time;
    sum->memory_rss += one->memory_rss;
    sum->memory_cache += one->memory_cache;
    sum->memory_swap += one->memory_swap;
    sum->memory_usage += one->memory_usage;
    sum->memory_max_usage += one->memory_max_usage;
}

static void reply_with_survey(const struct survey *survey)
{
    AUTO(buf_clear) struct buf out = {0};
    struct json_writer json = {.out = &out};
    struct run_usage sum = {0};
    json_begin_object(&json);
    json_begin_object(json_key(&json, "Tasks"));
    vec_each (task, &survey->tasks) {
        if (!task->is_measured)
            continue;
        add_usage(&sum, &task->usage);
        json_begin_object(json_key(&json, task->name));
        write_usage(&json, &task->usage, survey->mhz_per_core);
        json_end_object(&json);
    }
    json_end_object(&json);
    write_usage(&json, &sum, survey->mhz_per_core);
    json_end_object(&json);
    if (!survey->followed) {
        http_reply_json_buf(survey->request, 200, &out);
    } else if (http_stream_has_room(survey->request)) {
        buf_add_char(&out, '\n');
        http_stream_write(survey->request, out.data, out.len);
    }
}

static void take_again(struct timer *timer);

static void count_down(struct survey *survey)
{
    if (--survey->awaited > 0)
        return;
    if (survey->request)
        reply_with_survey(survey);
    vec_each (task, &survey->tasks)
        free(task->name);
    vec_clear(&survey->tasks);
    if (survey->request && survey->followed)
        timer_set_after(&survey->again, FOLLOW_INTERVAL, take_again);
    else
        free(survey);
}

static void on_measured(void *context, const struct run_usage *usage)
{
    struct reading_of_task *task = context;
    task->is_measured = usage != NULL;
    if (usage)
        task->usage = *usage;
    count_down(task->survey);
}

static void on_cancelled(void *context)
{
    struct survey *survey = context;
    survey->request = NULL;
    timer_stop(&survey->again);
    if (survey->awaited == 0)
        free(survey);
}

static void take_survey(struct survey *survey, const struct allocation_runner *runner)
{
    const char *only = http_query(survey->request, "task");
    survey->awaited = 1;
    vec_each (task, &runner->tasks)
        vec_push(&survey->tasks, (struct reading_of_task){survey, text_dup(task_runner_machine(task)->name)});
    vec_each (task, &runner->tasks) {
        struct reading_of_task *reading = &survey->tasks.items[task->index];
        if (!task_runner_is_running(task) || !text_equal(text_or(only, reading->name), reading->name))
            continue;
        survey->awaited++;
        driver_usage(task->run, on_measured, reading);
    }
    count_down(survey);
}

static void take_again(struct timer *timer)
{
    struct survey *survey = CONTAINER_OF(timer, struct survey, again);
    const struct allocation_runner *runner =
        node_runtime_find(survey->followed, http_param(survey->request, "id"), NULL);
    struct error refusal;
    if (runner && !allocation_runner_has_ended(runner) && guard_reconsider(survey->request, &refusal) == 0) {
        take_survey(survey, runner);
        return;
    }
    http_stream_end(survey->request);
    free(survey);
}

static void read_allocation_usage(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    const char *only = http_query(request, "task");
    if (!runner || (!text_is_empty(only) && !client_task(request, runner, only)))
        return;

    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){request, node_mhz_per_core(runner->node->self)};
    if (http_query_flag(request, "follow")) {
        survey->followed = client_node(request, api);
        http_stream_start(request, 200, "application/json", NULL, on_cancelled, survey);
    } else {
        http_hold(request, on_cancelled, survey);
    }
    take_survey(survey, runner);
}

const struct route client_usage_routes[] = {
    {METHOD_GET, "/v1/client/stats", MAY_READ_NODE, read_host_usage},
    {METHOD_GET, "/v1/client/allocation/:id/stats", MAY_READ_JOB, read_allocation_usage},
    {0},
};
